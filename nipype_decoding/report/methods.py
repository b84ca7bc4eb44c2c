"""The methods text, from the sentences that each stage left in its results' sidecars."""

from collections.abc import Sequence

from nipype_decoding.io.derivatives import Result


def describe(results: Sequence[Result]) -> list[str]:
    """A paragraph each on the patterns, the analyses and the group's tests.

    The first analysis is told in full, and each later one by what it adds.
    """
    paragraphs = []
    for stage in ("Patterns", "Analysis", "Group"):
        by_title: dict[str, list[str]] = {}
        told: set[str] = set()
        for result in results:
            for sentence in result.metadata.get("Methods", {}).get(stage, ()):
                if sentence not in told:
                    by_title.setdefault(result.metadata.get("Title", ""), []).append(sentence)
                    told.add(sentence)
        parts = [
            (f"For “{title}”: " if number else "") + " ".join(sentences)
            for number, (title, sentences) in enumerate(by_title.items())
        ]
        paragraphs.append(" ".join(parts))
    return list(filter(None, paragraphs))
