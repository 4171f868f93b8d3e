"""Arrays in, frozen results out. NaN means undefined. docs/methods.md defines every figure."""
