from studies.models.accounts import ApiToken, FailedSignIn, SignInLink, User
from studies.models.audit import AuditEntry
from studies.models.items import Item, LanguageModel, Prompt, Response
from studies.models.labels import Comment, Edit, Label, Rater, Side
from studies.models.samples import Drawn, Sample
from studies.models.study import Choice, Criterion, Membership, Role, Study, Task, TeamLink
from studies.models.uploads import PendingImport, Upload

__all__ = [
    "ApiToken",
    "AuditEntry",
    "Choice",
    "Comment",
    "Criterion",
    "Drawn",
    "Edit",
    "FailedSignIn",
    "Item",
    "Label",
    "LanguageModel",
    "Membership",
    "PendingImport",
    "Prompt",
    "Rater",
    "Response",
    "Role",
    "Sample",
    "Side",
    "SignInLink",
    "Study",
    "Task",
    "TeamLink",
    "Upload",
    "User",
]
