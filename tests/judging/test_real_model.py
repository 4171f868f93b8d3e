"""A real model behind real Ollama. It is too small to judge well; the plumbing is what counts."""

import os
import subprocess
from collections import Counter
from itertools import cycle

import pytest
from huggingface_hub import snapshot_download

from judging.protocols import PROTOCOLS
from judging.protocols.base import InvalidCause, Question, Server
from judging.transport import DEADLINE_SECONDS, Transport
from tests.support import servers
from tests.support.factories import label, pairs, row_of, write
from tests.support.programs import CACHE, need
from tests.support.taste import liked, outputs

pytestmark = pytest.mark.llm
MODELFILE = '''FROM ./weights
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER repeat_penalty 1.3
'''


@pytest.fixture(scope="module")
def ollama():
    program, port, folder = need("ollama"), servers.free_port(), CACHE / "model"
    files = ["*.json", "model.safetensors", "merges.txt"]
    snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        local_dir=folder / "weights",
        allow_patterns=files,
        ignore_patterns="*/*",
    )
    (folder / "Modelfile").write_text(MODELFILE)
    env = os.environ | {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(folder / "store"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with servers.running(
        [program, "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        servers.wait_for(lambda: servers.listening(port), "Ollama")
        subprocess.run(
            [program, "create", "small"], env=env, cwd=folder, check=True, capture_output=True
        )
        yield f"http://127.0.0.1:{port}"


def add(site, ollama, protocol, *options, name="small"):
    site.run("connect", "local", "--protocol", protocol, "--url", f"{ollama}/v1", "--test")
    site.run(
        "judge",
        "add",
        "study",
        name,
        "--connection",
        "local",
        "--model",
        "small",
        "--max-tokens",
        200,
        *options,
    )


@pytest.mark.parametrize("protocol", ["openai", "anthropic", "ollama"])
def test_a_real_model_compares_scores_and_grades(site, ollama, protocol):
    votes = [label(f"p{n}", "", "ab"[n % 2], simulated=True) for n in range(2)]
    single = [
        {
            "item": "one",
            "prompt": "2+2?",
            "response": "4",
            "reference": "4",
            "grade": "correct",
            "criterion": "correct",
            "offered": "correct|incorrect",
            "simulated": True,
        }
    ]
    files = {"p.jsonl": pairs(2), "s.jsonl": single, "l.csv": votes}
    site.run("import", "study", *(write(site.folder / name, rows) for name, rows in files.items()))
    for mode in ("pairwise", "score", "grade"):
        add(
            site, ollama, protocol, "--mode", mode, "--style", "bare", "--temperature", 0, name=mode
        )
    print(site.run("judge", "run", "study", "--concurrency", 2))
    labels = site.labels("study", "--rater-kind", "judge")
    assert Counter(row["rater"] for row in labels) == {"pairwise": 4, "score": 2, "grade": 1}
    # So small a model keeps to a format only under a schema, which Ollama's copy of Anthropic's protocol does not apply.
    read = {
        row["rater"]
        for row in labels
        if row["choice"] != "invalid" or (protocol == "anthropic" and row["comment"])
    }
    assert read == {"pairwise", "score", "grade"}
    assert row_of(site.report("study"), judge="pairwise")["n"] == 2


@pytest.mark.parametrize("protocol", ["openai", "anthropic", "ollama"])
def test_an_overlong_prompt_yields_no_verdict(site, ollama, protocol):
    item = {"prompt": "Describe the day.", "response": "今天的天气很好。" * 600}
    site.run("import", "study", write(site.folder / "s.jsonl", [item]))
    add(site, ollama, protocol, "--style", "bare")
    output = " ".join(site.refusal("judge", "run", "study").split())
    assert "1 failed" in output
    assert "The prompt is too long for the model (HTTP 400)" in output
    assert site.labels("study") == []


def send_messages(url, protocol, *texts):
    roles = cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": text} for text in texts]
    with Transport(PROTOCOLS[protocol], Server(f"{url}/v1")) as transport:
        transport.send([(0, Question("small", messages, None, 1, {}))], 1)
        (result,) = transport.collect(DEADLINE_SECONDS)
    return result.outcome


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_dropped_earlier_message_is_detected(ollama, protocol):
    outcome = send_messages(ollama, protocol, "word " * 9000, "Unsure.", "Your verdict?")
    assert outcome.identity == "prompt_too_long:400"


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_prompts_of_exactly_1024_and_2048_tokens_are_answered(ollama, protocol):
    template_token_count = send_messages(ollama, protocol, " word").tokens_in - 1
    for token_count in (1024, 2048):
        reply = send_messages(ollama, protocol, " word" * (token_count - template_token_count))
        assert (reply.tokens_in, reply.cause) == (token_count, InvalidCause.TOKEN_LIMIT)


def test_real_models_write_the_responses(site, ollama):
    site.run(
        "import",
        "study",
        write(
            site.folder / "p.csv", "prompt,preference\nSay hello.,one word\nWhat is 2+2?,one word\n"
        ),
    )
    for name, protocol in (("cold", "ollama"), ("warm", "anthropic")):
        add(
            site,
            ollama,
            protocol,
            "--mode",
            "generate",
            "--temperature",
            0,
            "--max-tokens",
            900,
            name=name,
        )
        site.run("generate", "study", name)
    made = site.labels("study", "--what", "pairs")
    assert len(made) == 2 and all(row["a"] and row["b"] for row in made)


def test_the_whole_tuning_loop_runs_on_a_real_model(site, ollama):
    rows = outputs(40)
    votes = [label(row["item"], "planted", liked(row), simulated=True) for row in rows]
    site.run(
        "import", "study", write(site.folder / "o.jsonl", rows), write(site.folder / "l.csv", votes)
    )
    add(site, ollama, "ollama", "--style", "bare", "--temperature", 0)
    print(said := site.run("tune", "study", "small", "--anyway", "--concurrency", 2))
    assert "on the test split, kappa went from" in said
