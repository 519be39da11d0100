"""Stock `ragas.evaluate()` against a stand-in, to compare with."""

import logging
import os
import warnings


def stock_scores(traces, base_url, max_workers=16):
    """One dict of scores for each trace. Either every trace has a reference, or none has."""
    os.environ["RAGAS_DO_NOT_TRACK"] = "true"
    logging.getLogger("ragas").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        from langchain_openai import ChatOpenAI, OpenAIEmbeddings
        from ragas import EvaluationDataset, RunConfig, evaluate, metrics

        has_references = traces[0].reference is not None
        chosen = [
            metrics.ResponseRelevancy(name="answer_relevancy"),
            metrics.Faithfulness(name="faithfulness"),
        ]
        if has_references:
            chosen.append(metrics.LLMContextPrecisionWithReference(name="context_precision"))
            chosen.append(metrics.LLMContextRecall(name="context_recall"))
        else:
            chosen.append(metrics.LLMContextPrecisionWithoutReference(name="context_precision"))

        fields = ("user_input", "retrieved_contexts", "response", "reference")
        rows = [{name: getattr(trace, name) for name in fields} for trace in traces]
        server = {"base_url": base_url, "api_key": "none"}
        return evaluate(
            EvaluationDataset.from_list(rows),
            chosen,
            llm=ChatOpenAI(model="judge", **server),
            embeddings=OpenAIEmbeddings(
                model="embedder", check_embedding_ctx_length=False, **server
            ),
            run_config=RunConfig(max_workers=max_workers),
            show_progress=False,
            allow_nest_asyncio=False,
        ).scores
