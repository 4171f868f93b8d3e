"""Importing uploaded files: small ones at once, large ones in the background."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db.models import F, QuerySet
from django.utils import timezone
from filelock import FileLock, Timeout

from studies import audit, background
from studies.errors import Refusal, is_disk_full
from studies.formats.rows import Reading
from studies.importing.options import ImportRefused, Options, Problem, Source, Summary
from studies.importing.run import import_into
from studies.models import Role, Study, Upload, User

logger = logging.getLogger(__name__)
AT_ONCE_BYTES = 2**20
MAX_ATTEMPTS, MAX_FILES = 3, 50
KEPT = timedelta(days=2)


def visible(study: Study, user: User, role: Role) -> QuerySet[Upload]:
    """A file may hold crowd workers' ids, so only owners see what others have uploaded."""
    return study.uploads.all() if role == Role.OWNER else study.uploads.filter(user=user)


def receive(
    study: Study, user: User, files: Sequence[UploadedFile], reading: Reading, options: Options
) -> Upload:
    if len(files) > MAX_FILES:
        raise Refusal(f"Upload at most {MAX_FILES} files at a time.")
    _forget_abandoned()
    upload = Upload(study=study, user=user, state=Upload.State.CHECKED)
    upload.folder.mkdir(parents=True)
    for number, file in enumerate(files):
        with (upload.folder / str(number)).open("wb") as kept:
            kept.writelines(file.chunks())
    upload.files = [{"name": file.name, "reading": {}} for file in files]
    upload.save()
    return submit(upload, [reading] * len(files), options)


def sources(upload: Upload) -> list[Source]:
    return [
        Source(upload.folder / str(number), file["name"], Reading(**file["reading"]))
        for number, file in enumerate(upload.files)
    ]


def submit(upload: Upload, readings: Sequence[Reading], options: Options) -> Upload:
    """Check the files again, or import them. Sending the same form twice imports once."""
    files = [
        file | {"reading": asdict(one)} for file, one in zip(upload.files, readings, strict=True)
    ]
    waiting = Upload.objects.filter(
        pk=upload.pk, state__in=[Upload.State.CHECKED, Upload.State.REFUSED]
    )
    # Measured first: once the state is WORKING, a worker may import the files and delete them.
    byte_count = _measure_files(upload)
    if waiting.update(files=files, options=asdict(options), state=Upload.State.WORKING, attempts=0):
        if byte_count <= AT_ONCE_BYTES:
            work_on_upload(upload.pk, patience=-1)
        else:
            background.wake("upload", upload.pk)
    upload.refresh_from_db()
    return upload


def _measure_files(upload: Upload) -> int:
    """Return the total size in bytes, or 0 if a file is missing, which `_attempt` reports."""
    try:
        return sum(source.path.stat().st_size for source in sources(upload))
    except FileNotFoundError:
        return 0


def unattended_uploads() -> QuerySet[Upload, int]:
    return Upload.objects.filter(state=Upload.State.WORKING).values_list("id", flat=True)


def work_on_upload(pk: int, seconds: float = 0, patience: float = 0) -> None:
    """An import cannot be handed over half done, so it takes however many `seconds` it needs."""
    working = Upload.objects.filter(pk=pk, state=Upload.State.WORKING)
    if (upload := working.first()) is None:
        return
    # A lease in the database could not be renewed while the import holds SQLite's one write
    # lock. A file lock needs no renewing, and dies with its process.
    with suppress(Timeout), FileLock(upload.lock_path, timeout=patience):
        if working.update(attempts=F("attempts") + 1):
            _attempt(working.get())
        # Only the lock's holder deletes the directory. DONE is final, so a process that locks a
        # new file at the same path finds no work.
        if Upload.objects.filter(pk=pk, state=Upload.State.DONE).exists():
            shutil.rmtree(upload.folder, ignore_errors=True)
            with suppress(OSError):
                upload.lock_path.unlink()


def _attempt(upload: Upload) -> None:
    # The outcome is written only over WORKING, so an error after the commit cannot replace DONE.
    working = Upload.objects.filter(pk=upload.pk, state=Upload.State.WORKING)

    def report(share: float) -> None:
        with suppress(OSError):  # the progress bar is not worth a failed import
            (upload.folder / "progress").write_text(str(share))

    try:
        if upload.attempts > MAX_ATTEMPTS:
            raise Refusal("The worker died on these files three times. It may lack the memory.")
        if not all(source.path.exists() for source in sources(upload)):
            raise Refusal("The uploaded files are no longer on the server. Upload them again.")
        report(0)
        options = Options(**upload.options)

        def finish(summary: Summary) -> None:
            state = Upload.State.CHECKED if options.dry_run else Upload.State.DONE
            working.update(state=state, summary=asdict(summary), problems=[])

        with audit.actor.set(upload.user.username):
            import_into(lambda: upload.study, sources(upload), options, report, finish)
        return
    except ImportRefused as refusal:
        problems = refusal.problems
    except Refusal as refusal:
        problems = [Problem("", None, "", str(refusal).removesuffix("."))]
    except Exception as error:
        logger.exception("An import broke off.")
        cause = f"The import broke off ({type(error).__name__}); the log has more"
        problems = [
            Problem("", None, "", "The server's disk is full" if is_disk_full(error) else cause)
        ]
    working.update(state=Upload.State.REFUSED, summary=None, problems=list(map(asdict, problems)))


def _forget_abandoned() -> None:
    """Files that were never imported may hold anything, so they are not kept for long."""
    cutoff = timezone.now() - KEPT
    idle_states = [Upload.State.CHECKED, Upload.State.REFUSED]
    Upload.objects.filter(state__in=idle_states, created__lt=cutoff).delete()
    active_tokens = {token.hex for token in unattended_uploads().values_list("token", flat=True)}
    for path in (settings.JURYBOX_HOME / "uploads").glob("*"):
        with suppress(OSError):
            if path.stem in active_tokens or path.stat().st_mtime >= cutoff.timestamp():
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
