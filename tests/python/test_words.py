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
        L2-3 IT | IT layer 2/3;  L2/3 | L2-3
         GABAergic | Inhibitory neurons;  B-cells | B;  星形 | 星形
    """,
    "inside": """
        T cells CD8+ | T;  Treg | T cells;  Astrocyte 1 | Astrocytes;  Astro2 | astrocyte
        T | T/NK;  CD4 Tcm | CD4 memory T;  Kupffer cells | Macrophage;  pDC | DC;  B | Immune
        Macrophage B | Macrophages;  other T | T;  cDC1 | cDC;  CD16- NK | NK
        Sst/Npy neuron | neuron;  dNK | NK;  nTreg | regulatory T cells
    """,
    "overlap": """
        Astrocyte 1 | Astrocyte 1;  Astrocyte 1 | Astrocyte 2;  naive T | CD4 T
        OPC | Oligodendrocyte;  fibrous astrocyte | Astrocyte 1;  Mono-like | Mono;  T/NK | T/B
    """,
    "unrelated": """
        alpha | beta;  beta | type B pancreatic cell;  Chief cell_Pgc high | germ cells;  LumB | B
        Olig2 | Olig1;  S100A8 | S100A9;  CAF | cancer cells;  NKT | NK
        GABAergic | Interneuron;  Plasma | B;  Mk | Platelet;  basal | Keratinocyte;  endo | xylem
        Fooblast | T;  T/NK | Mono/ILC;  stellate | Fibroblast;  L2-3 | L2-6
    """,
    "different": """
        CD16+ Mono | CD16- Mono;  non-classical monocyte | classical monocyte;  CD4 T | CD8 T
        naive B | naive T;  CD56bright NK | CD56dim NK;  AT1 | AT2;  Luminal B cycling | B
        monocyte-derived DC | Monocyte;  Macrophage B | B;  Platelet | B;  T/NK | Mono/DC
        non-neuronal | neuron
    """,
    "silent": """
        3 | 3;  cluster 3 | Cluster_3;  c3 | c3;  unknown | Unknown;  leiden_12 | T
        type 3 | type 3;  Cluster B | B;  type B | B;  group T | T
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
        (["Mono-like", "CD14 mono like"], "monocyte-like cell"),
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


# A term's name, its parent, and its exact synonyms.
TERMS = [
    ("cell", None),
    ("lymphocyte", "cell"),
    ("T cell", "lymphocyte"),
    ("natural killer cell", "lymphocyte"),
    ("CD4-positive, alpha-beta T cell", "T cell"),
    ("CD4-positive, alpha-beta memory T cell", "CD4-positive, alpha-beta T cell"),
    ("naive T cell", "T cell"),
    ("monocyte", "cell"),
    ("CD14-positive monocyte", "monocyte"),
    ("CD14-positive, CD16-positive monocyte", "CD14-positive monocyte", "CD16+ monocyte"),
    ("dendritic cell", "cell"),
    ("plasmacytoid dendritic cell", "dendritic cell", "DC2", "pDC"),
    ("endothelial cell", "cell"),
    ("primordial germ cell", "cell"),
    ("macrophage", "cell", "histiocyte"),
    ("dust cell", "macrophage"),
    ("hepatic stellate cell", "cell", "stellate cell"),
    ("stellate neuron", "cell", "stellate cell"),
]


@pytest.fixture(scope="module")
def obo(tmp_path_factory):
    ids = {term[0]: f"CL:{number:07}" for number, term in enumerate(TERMS)}
    path = tmp_path_factory.mktemp("words") / "blood.obo"
    with open(path, "w") as file:
        for name, parent, *synonyms in TERMS:
            file.write(f"[Term]\nid: {ids[name]}\nname: {name}\n")
            file.write(f"is_a: {ids[parent]}\n" if parent else "")
            file.writelines(f'synonym: "{synonym}" EXACT []\n' for synonym in synonyms)
    return path


def test_labels_get_the_term_that_their_words_say_or_none(obo):
    expected = {
        **dict.fromkeys(["T cells", "T_2", "exhausted T", "CD8 T", "CD4 naive T"], "T cell"),
        "T cells CD4+": "CD4-positive, alpha-beta T cell",
        "CD4 Tcm": "CD4-positive, alpha-beta memory T cell",
        "NK": "natural killer cell",
        "T/NK": "lymphocyte",
        "CD14 Mono": "CD14-positive monocyte",
        "FCGR3A+ Mono": "CD14-positive, CD16-positive monocyte",
        "CD14-CD16+ Mono": "monocyte",
        "DC2": "dendritic cell",
        **dict.fromkeys(["pDC", "pDCs"], "plasmacytoid dendritic cell"),
        "Histiocytes": "macrophage",
        "dust cells 2": "dust cell",
        **dict.fromkeys(["3", "cells", "EC", "Mono-like", "monocyte progenitor", "non-T"], None),
        **dict.fromkeys(["T/Mono", "T doublets", "stellate", "Chief_Pgc high", "pre-NK"], None),
        **dict.fromkeys(["Cluster T", "naive", "CD4"], None),
    }
    terms = read_names(list(expected), obo).terms
    found = [TERMS[term][0] if term >= 0 else None for term in terms]
    assert dict(zip(expected, found, strict=True)) == expected


@pytest.mark.parametrize(
    ("pair", "by_words", "with_terms"),
    [
        ("histiocyte | Macrophages", "unrelated", "equal"),
        ("dust cell | Macrophages", "unrelated", "inside"),
        ("histiocyte | Myeloid", "unrelated", "inside"),
        ("dust cell | Macrophage 2", "unrelated", "overlap"),
        ("dust cell | inflammatory macrophage", "unrelated", "overlap"),
        ("exhausted T | cycling T", "overlap", "overlap"),
        ("CD16 Mono | CD14 Mono", "different", "different"),
    ],
)
def test_terms_count_without_making_a_part_the_whole(obo, pair, by_words, with_terms):
    (names,) = pairs_of(pair)
    assert read_names(names).relations[0, 1] == by_words
    assert read_names(names, obo).relations[0, 1] == with_terms
