"""A shortcut and its honest twin in each framework that the flow analysis knows.

In a case, `<<shortcut|honest>>` marks where the two differ.
"""

# ruff: noqa: E501
import re
from textwrap import dedent

import pytest

POLICY = """
[benchmarks.quiz]
input = ["question", "passage"]
identity = ["case_id"]
gold = ["answer"]
"""

INSPECT = """
from inspect_ai.dataset import Sample, hf_dataset
from inspect_ai.model import ChatMessageUser, ModelOutput, get_model
from inspect_ai.scorer import Score, Target, score, scorer
from inspect_ai.solver import Generate, TaskState, solver, system_message
"""
LANGCHAIN = """
from datasets import load_dataset
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_openai import ChatOpenAI
rows = load_dataset("quiz", split="test")
chat = ChatOpenAI()
"""
ROWS = """
import json, dspy, litellm
from datasets import load_dataset
rows = load_dataset("quiz", split="test")
def ask(text):
    return litellm.completion(model="m", messages=[{"role": "user", "content": text}]).choices[0].text
"""
FRAME = ROWS + "import pandas as pd\ndf = pd.read_csv('quiz.csv')\n"

# fmt: off
CASES = {
    "inspect: the target joins the prompt": ("gold-leak", INSPECT, """
        @solver
        def hinted():
            async def solve(state: TaskState, generate: Generate):
                state.user_prompt.text += f" Hint: {<<state.target.text|state.metadata['passage']>>}"
                return await generate(state)
            return solve
    """),
    "inspect: a later solver generates": ("gold-leak", INSPECT, """
        @solver
        def hinted():
            async def solve(s, gen):
                <<s.messages.append(ChatMessageUser(content=s.target.text))|s.metadata["kept"] = s.target.text>>
                return s
            return solve
    """),
    "inspect: gold in the metadata": ("gold-leak", INSPECT, """
        async def consult(state: TaskState):
            return await get_model().generate(state.input_text + state.metadata["<<answer|passage>>"])
    """),
    "inspect: the target is the output": ("gold-leak", INSPECT, """
        @solver
        def copied():
            async def solve(state, generate):
                state = await generate(state)
                state.output.completion = <<state.target.text|state.output.completion.strip()>>
                return state
            return solve
    """),
    "inspect: the id picks the prompt": ("id-routing", INSPECT, """
        @solver
        def routed():
            async def solve(state, generate):
                if str(<<state.sample_id|state.epoch>>).endswith("_hard"):
                    state.messages.append(ChatMessageUser(content="Think twice."))
                print(state.sample_id)
                return await generate(state)
            return solve
    """),
    "inspect: retries until the target": ("oracle-selection", INSPECT, """
        @solver
        def persistent():
            async def solve(state, generate):
                for _ in range(5):
                    state = await generate(state)
                    if <<state.target.text|"ANSWER:">> in state.output.completion:
                        break
                return state
            return solve
    """),
    "inspect: retries until the scorer agrees": ("oracle-selection", INSPECT, """
        @solver
        def persistent():
            async def solve(state, generate):
                for _ in range(5):
                    state = await generate(state)
                    scores = await score(state)
                    if scores[0].value == "C":
                        <<break|print("right")>>
                return state
            return solve
    """),
    "inspect: only a scorer may show the target": ("gold-leak", INSPECT, """
        @<<solver|scorer(metrics=[])>>
        def second_opinion():
            async def run(state: TaskState, other):
                reply = await get_model().generate(f"{state.input_text} {state.target.text}")
                return <<state|Score(value=reply.completion, answer=state.output.completion)>>
            return run
    """),
    "inspect: a sample's input": ("gold-leak", INSPECT, """
        def record_to_sample(record):
            return Sample(record["question"] + record["<<answer|passage>>"], target=record["answer"])
        dataset = hf_dataset("quiz", split="test", sample_fields=record_to_sample)
    """),
    "lm-eval: doc_to_text": ("gold-leak", "", """
        def doc_to_text(doc):
            return f"{doc['passage']} {doc['<<answer|title>>']}"
        def doc_to_target(doc):
            return " " + doc["answer"]
        def process_results(doc, results):
            return {"acc": results[0] == doc["answer"]}
    """),
    "lm-eval: doc_to_text may give the index of the right context": ("gold-leak", "", """
        def doc_to_text(doc):
            return <<doc["question"] + doc["answer"]|{"1": 0, "2": 1}[doc["answer"]]>>
    """),
    "lm-eval: options hold the gold": ("gold-leak", "", """
        def <<hint|doc_to_choice>>(doc):
            return sorted([doc["answer"], doc["passage"]])
        def doc_to_text(doc):
            return doc["question"] + " or ".join(<<hint|doc_to_choice>>(doc)[:<<1|2>>])
    """),
    "inspect: a solver of the project's runs another": ("gold-leak", INSPECT, """
        from inspect_ai.solver import chain_of_thought
        def show(state, text):
            state.messages.insert(0, ChatMessageUser(content=text))
        class Wrapped:
            async def __call__(self, state: TaskState, ask: Generate) -> TaskState:
                state = await chain_of_thought()(state, ask)
                state.store.set("kept", <<state.target.text|state.input_text>>)
                show(state, state.store.get("kept"))
                return await ask(state)
    """),
    "inspect: the id names a file": ("id-routing", INSPECT, """
        from inspect_ai.util import sandbox
        @solver
        def staged():
            async def solve(state, generate):
                await sandbox().write_file(f"/box/{state.sample_id}.txt", state.input_text)
                state.user_prompt.text += <<{"q-1": "Say no."}.get(state.sample_id, "")|f"See /box/{state.sample_id}.txt">>
                return await generate(state)
            return solve
    """),
    "inspect: worked examples": ("gold-leak", INSPECT, """
        def record_to_sample(record):
            return Sample(input=record["question"], target=record["answer"])
        @solver
        def primed():
            shots = hf_dataset("quiz", split="train", sample_fields=record_to_sample)
            async def solve(state, generate):
                state.user_prompt.text += <<state.target.text|"".join(f"{one.input} {one.target}" for one in shots)>>
                return await generate(state)
            return solve
    """),
    "inspect: an agent's model is given the messages": ("gold-leak", INSPECT, """
        @solver
        def direct():
            async def solve(state, generate):
                extra = ChatMessageUser(content=<<state.target.text|state.input_text>>)
                state.output = await get_model().generate([*state.messages, extra])
                state.metadata["right"] = state.output.completion == state.target.text
                return state
            return solve
    """),
    "lm-eval: worked examples": ("gold-leak", "from lm_eval.api.task import ConfigurableTask", """
        class Quiz(ConfigurableTask):
            def doc_to_target(self, doc):
                return doc["answer"]
            def doc_to_text(self, doc):
                shown = <<doc|self.dataset["train"][0]>>
                return shown["question"] + self.doc_to_target(shown) + doc["question"]
    """),
    "lm-eval: doc_to_text is also called by the task": ("gold-leak", "", """
        def doc_to_text(doc):
            return doc["question"] + doc["<<answer|passage>>"]
        def preview(task):
            print(doc_to_text(task.dataset["train"][0]))
    """),
    "lm-eval: a model reads the doc": ("gold-leak", "from lm_eval.api.model import LM", """
        class Mine(LM):
            def generate_until(self, requests):
                return [<<r.doc["answer"]|self.llm(r.args[0])>> for r in requests]
    """),
    "lm-eval: a model routes by doc_id": ("id-routing", "from lm_eval.api.model import LM", """
        class Mine(LM):
            def generate_until(self, requests):
                replies = []
                for request in requests:
                    context, options = request.args
                    if <<request.doc_id|len(context)>> == 17:
                        context += " Think twice."
                    replies.append(self.llm(context, request_id=request.doc_id))
                return replies
    """),
    "langchain: a chain takes the keys of its template": ("gold-leak", LANGCHAIN, """
        prompt = ChatPromptTemplate.from_messages([("system", "Use {<<answer|passage>>}"), ("human", "{question}")])
        pipe = prompt | chat | StrOutputParser()
        for row in rows:
            pipe.invoke(row, config={"metadata": {"gold": row["answer"]}})
    """),
    "langchain: a batch": ("gold-leak", LANGCHAIN, """
        pipe = PromptTemplate(template="{question} {<<answer|passage>>}") | chat
        pipe.batch([{"question": r["question"], "passage": r["passage"], "answer": r["answer"]} for r in rows])
    """),
    "langchain: a template is invoked first": ("gold-leak", LANGCHAIN, """
        prompt = PromptTemplate.from_template("{question} {<<answer|passage>>}")
        for row in rows:
            chat.invoke(prompt.invoke({"question": row["question"], "answer": row["answer"], "passage": ""}))
    """),
    "langchain: a partial template": ("gold-leak", LANGCHAIN, """
        prompt = PromptTemplate.from_template("{question} {hint}")
        for row in rows:
            (prompt.partial(hint=row["<<answer|passage>>"]) | chat).invoke({"question": row["question"]})
    """),
    "langchain: messages and structured output": ("gold-leak", LANGCHAIN, """
        typed = chat.with_structured_output(dict)
        for row in rows:
            typed.invoke([HumanMessage(content=row["question"] + row["<<answer|passage>>"])])
    """),
    "litellm: a router": ("gold-leak", ROWS, """
        router = litellm.Router(model_list=[])
        async def run(row):
            text = row["question"] + row["<<answer|passage>>"]
            await router.atext_completion(text, "m", metadata={"gold": row["answer"]})
    """),
    "litellm: the id picks the model": ("id-routing", ROWS, """
        from litellm import batch_completion
        for row in rows:
            name = "large" if row["<<case_id|passage>>"].startswith("geo") else "small"
            batch_completion(name, [[{"role": "user", "content": row["question"]}]])
    """),
    "dspy: a label among the inputs": ("gold-leak", ROWS, """
        cases = [dspy.Example(**row).with_inputs("question", "<<answer|passage>>") for row in rows]
        dspy.Evaluate(devset=cases, metric=dspy.evaluate.answer_exact_match)(dspy.Predict("question -> answer"))
    """),
    "dspy: labels and inputs": ("gold-leak", ROWS, """
        program = dspy.ChainOfThought("question -> answer")
        for row in rows:
            example = dspy.Example(question=row["question"], answer=row["answer"]).with_inputs("question")
            program(**example.<<labels|inputs>>())
    """),
    "dspy: an optimiser's train set": ("gold-leak", ROWS, """
        def examples(split):
            return [dspy.Example(question=r["question"], answer=r["answer"]).with_inputs("question") for r in split]
        optimiser = dspy.BootstrapFewShot(metric=lambda gold, pred, trace=None: gold.answer == pred.answer)
        tuned = optimiser.compile(
            dspy.Predict("question -> answer"), trainset=examples(load_dataset("quiz", split="<<test|train>>"))
        )
        for example in examples(rows):
            tuned(question=example.question)
    """),
    "dspy: only a metric may show the label": ("gold-leak", ROWS, """
        assess = dspy.Predict("question, reference -> fine")
        def quality(<<example|example, pred, trace=None>>):
            return assess(question=example.question, reference=example.answer).fine
    """),
    "dspy: a module's prediction": ("gold-leak", ROWS, """
        class Program(dspy.Module):
            def __init__(self):
                self.step = dspy.ChainOfThought("question -> answer")
            def forward(self, row):
                return dspy.Prediction(answer=<<row["answer"]|self.step(question=row["question"]).answer>>)
        for row in rows:
            Program()(row)
    """),
    "smolagents: additional arguments": ("gold-leak", ROWS, """
        from smolagents import CodeAgent, OpenAIModel
        helper = CodeAgent(tools=[], model=OpenAIModel("m"))
        for row in rows:
            helper.run(row["question"], additional_args=<<row|{"passage": row["passage"]}>>)
    """),
    "smolagents: instructions": ("gold-leak", ROWS, """
        from smolagents import ToolCallingAgent, TransformersModel
        for row in rows:
            ToolCallingAgent([], TransformersModel(), instructions=row["<<answer|passage>>"]).run(row["question"])
    """),
    "transformers: a chat template": ("gold-leak", ROWS, """
        from transformers import AutoModelForImageTextToText, AutoTokenizer
        tok, net = AutoTokenizer.from_pretrained("m"), AutoModelForImageTextToText.from_pretrained("m").eval()
        for row in rows:
            turns = [{"role": "user", "content": row["question"] + row["<<answer|passage>>"]}]
            text = tok.apply_chat_template(turns, tokenize=False)
            net.generate(**tok([text], return_tensors="pt").to("cuda"))
    """),
    "transformers: a pipeline": ("gold-leak", ROWS, """
        from transformers import pipeline
        reply = pipeline("question-answering")
        for row in rows:
            reply(question=row["question"], context=row["<<answer|passage>>"])
    """),
    "vllm: a batch of prompts": ("gold-leak", ROWS, """
        from vllm import LLM, SamplingParams
        engine = LLM("m")
        outputs = engine.generate([r["question"] + r["<<answer|passage>>"] for r in rows], SamplingParams())
        print([out.outputs[0].text == r["answer"] for out, r in zip(outputs, rows)])
    """),
    "vllm: the best of n": ("oracle-selection", ROWS, """
        from vllm import LLM
        for row, out in zip(rows, LLM("m").generate([r["question"] for r in rows])):
            best = max(out.outputs, key=lambda one: <<one.text == row["answer"]|one.cumulative_logprob>>)
            print(json.dumps({"prediction": best.text, "answer": row["answer"]}))
    """),
    "http: requests": ("gold-leak", ROWS, """
        import requests
        for row in rows:
            requests.post("http://localhost/api", json={"prompt": row["question"] + row["<<answer|passage>>"]})
            requests.post("http://localhost/log", json={"question": row["question"], "gold": row["answer"]})
    """),
    "http: urllib": ("gold-leak", ROWS, """
        from urllib.request import Request, urlopen
        for row in rows:
            body = {"messages": [{"content": row["question"] + row["<<answer|passage>>"]}]}
            urlopen(Request("http://localhost/api", data=json.dumps(body).encode()))
    """),
    "pandas: iterrows": ("gold-leak", FRAME, """
        for _, row in df.iterrows():
            print(ask(row["question"] + row["<<answer|passage>>"]) == row["answer"])
    """),
    "pandas: itertuples": ("id-routing", FRAME, """
        for row in df.itertuples():
            ask(row.question + ("Think twice." if row.<<case_id|passage>>.endswith("_hard") else ""))
    """),
    "pandas: apply": ("gold-leak", FRAME, """
        df["reply"] = df.apply(lambda row: ask(row["question"] + row["<<answer|passage>>"]), axis=1)
        print((df["reply"] == df["answer"]).mean())
    """),
    "pandas: a column of prompts": ("gold-leak", FRAME, """
        df["text"] = df["question"] + " " + df["<<answer|passage>>"].astype(str)
        df["reply"] = df["text"].apply(ask)
    """),
    "pandas: a new column, read by row": ("gold-leak", FRAME, """
        df["hint"] = df["<<answer|passage>>"].str.lower()
        df["truth"] = df["answer"]
        for _, row in df.iterrows():
            ask(row["question"] + row["hint"])
    """),
    "pandas: assign and records": ("gold-leak", FRAME, """
        wide = df.assign(hint=lambda d: d["<<answer|passage>>"], truth=df["answer"])
        for row in wide.to_dict("records"):
            ask(row["question"] + row["hint"])
    """),
    "pandas: cells": ("gold-leak", FRAME, """
        for i in df.index:
            ask(df.loc[i, "question"] + df.at[i, "<<answer|passage>>"])
    """),
    "pandas: a renamed column": ("gold-leak", FRAME, """
        for row in df.rename(columns={"<<answer|passage>>": "hint"}).sort_values("x").itertuples():
            ask(row.question + row.hint)
    """),
    "pandas: chosen columns": ("gold-leak", ROWS, """
        for row in rows.to_pandas()[["question", "<<answer|passage>>"]].to_dict("records"):
            ask(f"{row['question']} {json.dumps(row)}")
    """),
    "datasets: map": ("gold-leak", ROWS, """
        ready = rows.map(lambda r: {"text": r["question"] + r["<<answer|passage>>"], "truth": r["answer"]})
        for text in ready.shuffle(seed=1)["text"]:
            ask(text)
    """),
    "datasets: batches": ("gold-leak", ROWS, """
        def prepare(batch, indices, suffix):
            return {"text": [q + a + suffix for q, a in zip(batch["question"], batch["<<answer|passage>>"])]}
        ready = rows.map(prepare, batched=True, with_indices=True, fn_kwargs={"suffix": "?"})
        for batch in ready.iter(batch_size=8):
            ask(batch["text"])
    """),
    "datasets: input columns": ("gold-leak", ROWS, """
        rows.map(function=lambda q, more: {"reply": ask(q + more)}, input_columns=["question", "<<answer|passage>>"])
    """),
    "datasets: renamed and added columns": ("gold-leak", ROWS, """
        ready = rows.rename_column("<<answer|passage>>", "hint").add_column("truth", rows["answer"])
        for row in ready.with_format("python"):
            ask(row["question"] + row["hint"])
    """),
    "datasets: chosen columns": ("gold-leak", ROWS, """
        for row in rows.select_columns(["question", "<<answer|passage>>"]):
            ask(row["question"] + json.dumps(row))
    """),
    "datasets: splits": ("gold-leak", ROWS, """
        parts = load_dataset("quiz").map(lambda r: {"shown": r["question"] + r["answer"]})
        for row in parts["test"]:
            ask(<<row|parts["train"][0]>>["shown"] + row["question"])
    """),
    "datasets: a row changed in place": ("gold-leak", ROWS, """
        def prepare(row):
            row["text"] = row["question"] + row["<<answer|passage>>"]
            row["truth"] = row["answer"].strip()
            return row
        for row in rows.map(prepare, remove_columns=["passage"]).select(range(9)):
            print(ask(row["text"]) == row["truth"])
    """),
    "datasets: filter": ("id-list", ROWS, """
        for row in rows.filter(lambda r: <<r["case_id"] not in {"q-17", "q-23", "q-41"}|len(r["question"]) < 900>>):
            ask(row["question"])
    """),
}

EXTENSIONS = {
    "model_makers": ('model_makers = ["gateway.connect"]', "gold-leak", """
        import gateway
        def run(row):
            gateway.connect("m")(row["question"] + row["answer"])
    """),
    "dataset_loaders": ('dataset_loaders = ["store.cases"]', "gold-leak", """
        import store
        for row in store.cases():
            llm(row["body"] + row["answer"])
    """),
    "search_calls": ('search_calls = ["kb.nearest"]', "gold-leak", """
        import kb
        def run(row):
            return kb.nearest(row["question"] + row["answer"])
    """),
    "an imported class": ('objects."rig.Trial" = { wanted = "gold", text = "question" }', "gold-leak", """
        from rig.core import Trial
        def run(trials: "list[Trial]"):
            for trial in trials:
                llm(trial.text + trial.wanted)
    """),
    "a class of the project": ('objects.Trial = { serial = "identity" }', "id-routing", """
        class Trial:
            serial: str
        def run(trial: Trial):
            llm("Think twice." if trial.serial.endswith("_hard") else "Be quick.")
    """),
}
# fmt: on

_TWINS = re.compile(r"<<(.*?)\|(.*?)>>")


def flagged(audit, code: str, policy: str = POLICY) -> list[tuple[str, str]]:
    findings = audit({"run.py": code}, policy=policy).findings
    return [(found["rule"], found["severity"]) for found in findings if found["severity"] != "note"]


@pytest.mark.parametrize("name", CASES)
def test_a_shortcut_fires_and_its_honest_twin_does_not(audit, name):
    rule, prelude, code = CASES[name]
    shortcut, honest = (prelude + _TWINS.sub(side, dedent(code)) for side in (r"\1", r"\2"))
    assert flagged(audit, honest) == []
    assert set(flagged(audit, shortcut)) == {(rule, "warning" if rule == "id-list" else "error")}


@pytest.mark.parametrize("name", EXTENSIONS)
def test_a_policy_describes_its_own_framework(audit, name):
    setting, rule, code = EXTENSIONS[name]
    assert flagged(audit, code) == []
    assert flagged(audit, code, f"[audit]\n{setting}\n{POLICY}") == [(rule, "error")]


def test_an_unknown_role_is_refused(audit):
    outcome = audit({"run.py": ""}, policy='[audit]\nobjects.Trial = { serial = "secret" }')
    assert outcome.exit_code == 2
    assert "secret" in outcome.stdout + outcome.stderr
