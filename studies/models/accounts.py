"""Researchers and their credentials. Only the digest of a link or token is stored."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A researcher. `is_superuser` marks an administrator, who owns every study.

    An account whose `is_active` is false is disabled.
    """


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()
    # None for a link that a command printed.
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=200, blank=True)
    read_only = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)


class FailedSignIn(models.Model):
    username = models.CharField(max_length=150, db_index=True)
    at = models.DateTimeField(auto_now_add=True, db_index=True)
