"""What the library reads in the names of labels."""

from dataclasses import dataclass

import numpy as np
from harness import probe

RELATIONS = np.array(["silent", "equal", "inside", "around", "overlap", "unrelated", "different"])
TRAITS = ["silent", "numbered", "abbreviated", "ambiguous"]


@dataclass
class Words:
    relations: np.ndarray
    traits: list[set[str]]
    terms: list[int]  # places in the ontology's file, or below 0
    common: str


def c_text(text):
    return np.frombuffer(str(text).encode() + b"\0", np.uint8)


def read_names(names, ontology=""):
    relations = np.zeros((len(names), len(names)), np.int32)
    traits = np.zeros((len(names), len(TRAITS)), bool)
    common = np.zeros(256, np.uint8)
    terms = np.full(len(names), -1, np.int32)
    probe("words", c_text("\n".join(names)), c_text(ontology), relations, traits, terms, common)
    return Words(
        RELATIONS[relations],
        [{trait for trait, has in zip(TRAITS, row, strict=True) if has} for row in traits],
        terms.tolist(),
        common.tobytes().rstrip(b"\0").decode(),
    )
