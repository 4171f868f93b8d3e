#!/usr/bin/env python
"""The same command as `jurybox`."""

from jurybox.cli import main

if __name__ == "__main__":
    main()
