"""Names of labels, compared by their words."""

import numpy as np
import pytest
from words import read_names

PAIRS = {
    "equal": """
        T cells CD8+ | CD8 T cell;  cd8_t | CD8-positive T lymphocytes;  CD8Tcells | T.CD8
        Mk | Megakaryocytes;  CD14 Mono | CD14+ monocytes;  DCs | dendritic cell
        Tregs | regulatory T cells;  OPC | Oligodendrocyte progenitor cells;  Endo | endothelium
        NK | Natural killer cells;  γδ T | gdT;  β cells | beta;  naïve B | NaiveB
        AT2 | type II pneumocyte;  CD56bright NK | NK CD56 hi;  nonclassical mono | ncMono
        CD16- NK | CD16neg NK;  CD4-CD8- T | CD8 negative CD4 negative T;  T/NK | NK and T cells
        L2/3 IT | IT layer 2/3;  GABAergic | Inhibitory neurons;  B-cells | B;  星形 | 星形
    """,
    "inside": """
        T cells CD8+ | T;  Treg | T cells;  Astrocyte 1 | Astrocytes;  Astro2 | astrocyte
        T | T/NK;  CD4 Tcm | CD4 memory T;  Kupffer cells | Macrophage;  pDC | DC;  B | Immune
        Macrophage B | Macrophages;  other T | T;  cDC1 | cDC;  CD16- NK | NK
        Sst/Npy neuron | neuron
    """,
    "overlap": """
        Astrocyte 1 | Astrocyte 1;  Astrocyte 1 | Astrocyte 2;  naive T | CD4 T
        OPC | Oligodendrocyte;  fibrous astrocyte | Astrocyte 1;  Mono-like | Mono;  T/NK | T/B
    """,
    "different": """
        CD16+ Mono | CD16- Mono;  non-classical monocyte | classical monocyte;  CD4 T | CD8 T
        naive B | naive T;  alpha | beta;  CD56bright NK | CD56dim NK;  AT1 | AT2;  NKT | NK
        monocyte-derived DC | Monocyte;  CAF | cancer cells;  Macrophage B | B;  Olig2 | Olig1
        non-neuronal | neuron;  S100A8 | S100A9
    """,
    "silent": """
        3 | 3;  cluster 3 | Cluster_3;  c3 | c3;  unknown | Unknown;  leiden_12 | T
        type 3 | type 3
        cells | T cells;  ? | ?;  Cluster12 | Cluster12;  3a | 3a;  A | A;  type03 | type03
    """,
}
REVERSED = {"inside": "around", "around": "inside"}


def pairs_of(text):
    return [
        [name.strip() for name in pair.split("|")]
        for pair in text.strip().replace("\n", ";").split(";")
    ]


@pytest.mark.parametrize("relation", PAIRS)
def test_two_names_stand_as_a_curator_reads_them(relation):
    found = {tuple(pair): read_names(pair).relations for pair in pairs_of(PAIRS[relation])}
    expected = (relation, REVERSED.get(relation, relation))
    assert {pair: r[0, 1] for pair, r in found.items() if (r[0, 1], r[1, 0]) != expected} == {}


def test_a_relation_does_not_depend_on_the_other_names():
    names = [name for text in PAIRS.values() for pair in pairs_of(text) for name in pair]
    order = np.random.default_rng(0).permutation(len(names))
    shuffled = read_names([names[at] for at in order]).relations
    assert (read_names(names).relations[np.ix_(order, order)] == shuffled).all()


@pytest.mark.parametrize(
    ("names", "common"),
    [
        (["CD4 Tcm", "naive CD4+ T cells", "7"], "CD4 T cell"),
        (["B", "NK", "Treg"], "lymphocyte"),
        (["Mk"], "megakaryocyte"),
        (["Exc L5", "glutamatergic 2"], "excitatory neuron"),
        (["T", "Fibroblast"], ""),
        (["1", "2"], ""),
    ],
)
def test_common_words_make_a_name(names, common):
    assert read_names(names).common == common


def test_traits():
    assert read_names(["Platelet", "Mk", "EC", "T 2", "c3"]).traits == [
        set(),
        {"abbreviated"},
        {"abbreviated", "ambiguous"},
        {"numbered"},
        {"silent", "numbered"},
    ]


def test_any_text_is_read_and_relations_mirror():
    pieces = [*"-+/&() _.3αé星", "CD4", "non", "T", "type", "hi", "derived", "L2", "Mono", "x" * 50]
    random = np.random.default_rng(1)
    names = ["".join(random.choice(pieces, random.integers(1, 90))) for _ in range(300)]
    relations = read_names(names).relations
    assert ((relations == "inside") == (relations == "around").T).all()
    assert ((relations == "different") == (relations == "different").T).all()
    for name in names[:40]:
        read_names([name])
