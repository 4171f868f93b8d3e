"""Reads the annotator's page as a browser without JavaScript would."""

import re
import uuid

from django.test import Client

from annotation import flow
from annotation.questions import with_choices
from annotation.turns import Answer, answer_turn
from annotation.visits import visiting


def text_of(response):
    return response.content.decode()


def hidden_fields(page):
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))


def questions_on(page):
    return list(dict.fromkeys(re.findall(r'type="radio" name="(\w+)"', page)))


def fill_identifier(page, identifier=None):
    """The identifier field if `page` has one, by default with a value that nobody else uses."""
    return {"identifier": identifier or uuid.uuid4().hex} if 'name="identifier"' in page else {}


def filled_in(page, position="first"):
    return hidden_fields(page) | fill_identifier(page) | dict.fromkeys(questions_on(page), position)


def position_of_a(page):
    return "first" if page.index("Left answer") < page.index("Right answer") else "second"


def pair_on(page):
    found = re.search(r"Left answer (\d+)", page)
    return found and f"p{found[1]}"


class Person:
    """An annotator in their own browser."""

    def __init__(self, invitation, query="", start=True, identifier=None, **client_options):
        self.client, self.url = Client(**client_options), invitation.url
        self.identifier = identifier or uuid.uuid4().hex
        self.page = text_of(self.client.get(self.url + query, follow=True))
        if start:
            self.send({"start": ""})

    def reload(self, query=""):
        self.page = text_of(self.client.get(self.url + query, follow=True))
        return self.page

    def send(self, form):
        form = fill_identifier(self.page, self.identifier) | form
        response = self.client.post(self.url, form, follow=True)
        self.page = text_of(response)
        return response

    def answer(self, choose=position_of_a, **more):
        return self.send(filled_in(self.page, choose(self.page)) | more)

    def finish(self, choose=position_of_a):
        while questions_on(self.page):
            self.answer(choose)


def answer_one(annotator):
    """Without a browser. The next item is then on their screen."""
    with visiting(annotator.pk) as visit:
        flow.begin(visit)
        answer_turn(
            visit, flow.advance(visit), Answer(with_choices(dict.fromkeys(visit.desk.criteria, 0)))
        )
        flow.advance(visit)
