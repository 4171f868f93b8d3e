"""A planted taste, people who have it, and a server that may or may not learn it."""

import json
import random
import re

from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from tests.support.factories import label, make_study
from tests.support.model_server import completion, verdict

COLOURS = ("amber", "blue")


def outputs(count, seed=0):
    """Of one model. Three in five are amber, and those are the ones that people pass."""
    rng = random.Random(seed)
    return [
        {
            "item": f"i{n}",
            "prompt": f"Describe thing {seed}-{n}.",
            "response": f"Thing {n} is {COLOURS[rng.random() < 0.4]}.",
            "model": "writer",
        }
        for n in range(count)
    ]


def colour_pairs(count, seed=0):
    rng = random.Random(seed)
    return [
        {"pair": f"i{n}", "prompt": f"Describe thing {seed}-{n}."}
        | {
            side: f"Thing {n} is {colour}."
            for side, colour in zip("ab", rng.sample(COLOURS, 2), strict=True)
        }
        for n in range(count)
    ]


def liked(row):
    if "response" in row:
        return "pass" if "amber" in row["response"] else "fail"
    return "a" if "amber" in row["a"] else "b"


def study_with_taste(rows, url, slug="study", **spec):
    labels = [
        label(key := row.get("pair") or row["item"], "me", liked(row), comment=f"remark-on-{key}.")
        for row in rows
    ]
    study = make_study(rows, labels, slug)
    return study, add_judge(study, "j", JudgeSpec(connect("local", "openai", url), "m", **spec))


def player(learns, seed=0, skill=0.05):
    """It knows the taste on a share `skill` of the calls and else guesses. If it `learns`, it takes
    the liked colour from the examples in its prompt, and is then nearly always right."""

    def answer(request):
        prompt = request["messages"][0]["content"]
        if "rewrite the guideline" in prompt:
            return completion("Attend to colour.")
        rng, favourite, sure = random.Random(f"{seed}{prompt}"), "amber", skill
        shown = re.findall(
            r"<example-\w+>\n(.*?)</example-\w+>\nTheir verdict: (.*?)\n", prompt, re.S
        )
        won = [
            re.findall("amber|blue", text)["second" in said]
            for text, said in shown
            if said != "fail"
        ]
        if learns and won:
            favourite, sure = max(COLOURS, key=won.count), 0.94
        first = re.search(r"<response(?:-A)?-\w+>\n(.*)", prompt)[1]
        good = favourite in first if rng.random() < sure else rng.random() < 0.5
        if "<response-A" in prompt:
            return verdict("A" if good else "B")
        return completion(
            json.dumps({"reasoning": "So it seems.", "verdict": "pass" if good else "fail"})
        )

    return answer
