"""What the stand-in judge says. It goes by word overlap, so it proves protocol, never quality."""

import json
import re
import zlib

_SMALL_WORDS = {"the", "a", "an", "of", "is", "are", "to", "in", "on", "at", "and", "does", "it"}
_REFUSAL = re.compile(r"don't know|do not know|not able to|unable to", re.IGNORECASE)
_DIMENSIONS = 384

# A phrase of each prompt's instruction, in Ragas's old and current wording alike.
_KINDS = {
    "Judge one exchange": "compact",
    "Rewrite the question": "standalone",
    "Break down each sentence": "statements",
    "judge the faithfulness": "verdicts",
    "Generate a question": "question",
    "context was useful": "usefulness",
    "can be attributed": "attribution",
    "relevance score": "rating",
    "identify the user_goal": "goal",
    "desired outcome and achieved": "outcome",
    "Criteria Definition": "criterion",
    "Decompose and break down": "claims",
    "TP (true positive)": "classification",
    "extract unique entities": "entities",
    "Reference Answer": "accuracy",
    "assertion": "groundedness",
    "scoring criteria": "rubric",
    "Extract keyphrases": "keyphrases",
    "generate closed-ended": "summary questions",
    "list of close-ended": "summary answers",
    "two SQL queries": "sql",
}


def words(text):
    return set(re.findall(r"\w+", text.lower())) - _SMALL_WORDS


def overlap(text, other):
    """The share of the words of `text` that `other` has too."""
    own = words(text)
    return len(own & words(other)) / len(own) if own else 0


def sentences(text):
    return [part.strip() for part in re.split(r"(?<=[.!?])\s+|\n+", text) if words(part)]


def embedding(text):
    vector = [0.0] * _DIMENSIONS
    for word in words(text) or {""}:
        vector[zlib.crc32(word.encode()) % _DIMENSIONS] += 1 / 3
    return vector


def read_prompt(prompt):
    """The kind of a prompt, its instructions, and its input."""
    instructions, _, rest = prompt.rpartition("\ninput: ")
    for phrase, kind in _KINDS.items():
        if phrase in instructions:
            return kind, instructions, json.JSONDecoder().raw_decode(rest)[0]
    return "probe", prompt, {}


def reply_to(prompt):
    kind, instructions, data = read_prompt(prompt)
    match kind:
        case "compact":
            return _compact(instructions, data)
        case "standalone":
            return {"standalone_question": _standalone(data)}
        case "statements":
            return {"statements": sentences(data.get("answer") or data["text"])}
        case "verdicts":
            return {"statements": _checked(data["statements"], data["context"], "verdict")}
        case "question":
            return {
                "question": _asked(data["response"]),
                "noncommittal": _refuses(data["response"]),
            }
        case "usefulness":
            return _verdict(_is_useful(data["context"], data["answer"]))
        case "attribution":
            claims = sentences(data["answer"])
            return {"classifications": _checked(claims, data["context"], "attributed")}
        case "rating":
            return {"rating": _rating(data["user_input"], data["context"])}
        case "goal":
            lines = data["workflow"].splitlines()
            return {"user_goal": lines[0].partition(": ")[2], "end_state": lines[-1]}
        case "outcome":
            met = overlap(data["desired_outcome"], data["arrived_outcome"]) > 0
            return _verdict(met) | {"verdict": str(int(met))}
        case "criterion":
            # A criterion is met when its last word occurs in what is judged.
            keyword = re.search(r"Criteria Definition: .*?(\w+)\W*\n", instructions)[1]
            return _verdict(keyword.lower() in words(data.get("response") or data["user_input"]))
    return _less_usual_reply(kind, data)


def _less_usual_reply(kind, data):
    match kind:
        case "claims":
            return {"claims": sentences(data["response"])}
        case "classification":
            answer, truth = data["answer"], data["ground_truth"]
            true = [claim for claim in answer if _is_supported(claim, " ".join(truth))]
            groups = {
                "TP": true,
                "FP": [claim for claim in answer if claim not in true],
                "FN": [claim for claim in truth if not _is_supported(claim, " ".join(answer))],
            }
            return {k: [{"statement": c, "reason": ""} for c in v] for k, v in groups.items()}
        case "entities" | "keyphrases":
            return {kind: sorted(words(data["text"]))}
        case "accuracy":
            return {"rating": 2 * _rating(data["user_answer"], data["reference_answer"])}
        case "groundedness":
            return {"rating": int(2 * overlap(data["response"], data["context"]))}
        case "rubric":
            share = overlap(data["response"], " ".join(data.get("retrieved_contexts", [])))
            return {"feedback": "By the share of its words.", "score": 1 + int(4 * share)}
        case "summary questions":
            return {"questions": sentences(data["text"])}
        case "summary answers":
            found = (_is_supported(question, data["summary"]) for question in data["questions"])
            return {"answers": [str(int(each)) for each in found]}
        case "sql":
            explained = dict.fromkeys(("response_explanation", "reference_explanation"), "A query.")
            return explained | {"equivalent": data["response"] == data["reference"]}
    return "OK"


def _verdict(met):
    reason = "Most of the words occur in the context." if met else "Too few of the words occur."
    return {"reason": reason, "verdict": int(met)}


def _is_supported(claim, context):
    return overlap(claim, context) >= 0.75


def _is_useful(context, answer):
    return overlap(answer, context) >= 0.3


def _checked(claims, context, key):
    verdicts = [_verdict(_is_supported(claim, context)) for claim in claims]
    return [
        {"statement": claim, "reason": verdict["reason"], key: verdict["verdict"]}
        for claim, verdict in zip(claims, verdicts, strict=True)
    ]


def _asked(answer):
    return " ".join(answer.split()[:12]).rstrip(".") + "?"


def _refuses(answer):
    return int(bool(_REFUSAL.search(answer)))


def _rating(question, context):
    share = overlap(question, context)
    return int(share > 0) + int(share > 0.5)


def _standalone(data):
    earlier = [turn["user"] for turn in data["conversation"] if "user" in turn]
    return " ".join([*earlier[-1:], data["question"]])


def _compact(instructions, data):
    contexts = data.get("contexts", {})
    everything = "\n".join(contexts.values())
    answer = " ".join(data["answer"].values())
    reply = {
        "refusal": _refuses(answer),
        "relevance": _rating(data["question"], everything),
        "questions": [_asked(answer)] * 3,
    }
    if "conversation" in data:
        reply["standalone_question"] = _standalone(data)
    for key in data.keys() & {"answer", "reference"}:
        whole = " ".join(data[key].values())
        reply[key] = [
            {
                "sentence": int(number),
                "context": int(max(contexts, key=lambda n: overlap(text, contexts[n]), default=0)),
                "verdict": "supported" if _is_supported(text, everything) else "unsupported",
            }
            for number, text in data[key].items()
        ]
        reply[f"contexts_for_{key}"] = [
            {"context": int(number), "useful": int(_is_useful(text, whole))}
            for number, text in contexts.items()
        ]
    return {key: reply[key] for key in re.findall(r'^"(\w+)": ', instructions, re.MULTILINE)}
