"""A step as letters: A attention, C its cache or rotary embedding, E embedding, G activation, H sampler or loss,
M matmul, N norm, O optimizer, S softmax, T top k, X experts. A small letter is the backward kernel."""

import random

import pytest

from tracepipe.analysis.blocks.labels import label

INITIALS = {
    "attention": "a",
    "mlp": "f",
    "moe": "x",
    "norm": "n",
    "head": "h",
    "embedding": "e",
    "optimizer": "o",
}


def labelled(text):
    letters = text.replace(" ", "")
    labels = label(letters, letters)
    initials = iter(INITIALS.get(block, "-") for block in labels.blocks)
    return "".join(" " if letter == " " else next(initials) for letter in text), labels.depth


@pytest.mark.parametrize(
    ("step", "blocks", "layers"),
    [
        ("E NMCAM+ NMGM+ NMCAM+ NMGM+ NMH", "e naaaa- nfff- naaaa- nfff- nhh", 2),
        # Norms of queries and keys; no sampler; the logits' rows are gathered.
        ("NM.N.NCAM NMGM NM.N.NCAM NMGM N.M", "naananaaa nfff naananaaa nfff n-h", 2),
        # Norms after the blocks, and a head with an activation.
        ("EN MMMAM+N MGM+N MMMAM+N MGM+N MGNM", "en aaaaa-n fff-n aaaaa-n fff-n hhnh", 2),
        # Attention and norms that are written out.
        ("^~+/. MMMM.SMM+ ^~+/. MGM.M+", "nnnnn aaaaaaaa- nnnnn fffff-", 0),
        # The activation runs inside a matmul.
        ("NMAM NMM NMAM NMM NMH", "naaa nff naaa nff nhh", 2),
        # No norm between attention and the MLP, and none before the head.
        ("NMAM MGM+ NMAM MGM+ MH", "naaa fff- naaa fff- hh", 2),
        # A router that is written out, in every layer.
        ("NMAM NMSTMGM NMAM NMSTMGM NMH", "naaa nxxxxxx naaa nxxxxxx nhh", 2),
        ("E AXXX AXXX MH", "e axxx axxx hh", 2),
        # Training.
        (
            "NMAM NMGM NMAM NMGM NMHMMN MMgMMN MMaMMN MMgMMN MMaMMN O.O",
            "naaa nfff naaa nfff nhhhhn fffffn aaaaan fffffn aaaaan ooo",
            2,
        ),
        # A drafter of one layer follows a model of three.
        ("E" + " NMAM NMGM" * 3 + " NMH NMAM NMGM NM", "e" + " naaa nfff" * 3 + " nhh naaa nfff nh", 3),
    ],
)
def test_blocks_and_layers(step, blocks, layers):
    assert labelled(step) == (blocks, layers)


def test_a_layer_has_one_number_forward_and_backward():
    letters = "NMAMNMGM" * 2 + "NMHMMN" + "MMgMMNMMaMMN" * 2
    layers = label(letters, letters).layers
    assert [layers[at] for at, letter in enumerate(letters) if letter in "AGag"] == [0, 0, 1, 1, 1, 1, 0, 0]


def test_any_sequence_gets_a_label_for_each_kernel():
    chance = random.Random(0)
    for _ in range(3000):
        letters = "A" + "".join(chance.choices("AaCEeGgHMMMMNNOSsTXx^~/+..", k=chance.randrange(30)))
        letters = "".join(chance.sample(letters, len(letters)))
        labels = label(letters, letters)
        assert len(labels.blocks) == len(labels.layers) == len(letters)
        assert all(layer is None or 0 <= layer < labels.depth for layer in labels.layers)
