"""Free text as words, and the encoder's cap on narrow columns."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import kinwise as kw
from kinwise.learning.encoding import AttributeEncoder, Vocabulary
from kinwise.learning.text import is_text, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Late-night REFUND, ﬁne!", ["late", "night", "refund", "fine"]),
        ("Cafe\u0301 café", ["café", "café"]),
        ("Возврат денег", ["возврат", "денег"]),
        ("पैसे वापस", ["पैसे", "वापस"]),
        ("استرداد المال", ["استرداد", "المال"]),
        ("申请退款 ok 钱", ["申请", "请退", "退款", "ok", "钱"]),
        ("ｉＰｈｏｎｅを返品。", ["iphone", "を返", "返品"]),
        ("คืนเงิน", ["คื", "ืน", "นเ", "เง", "งิ", "ิน"]),
        ("angry😡", ["angry", "😡"]),
        ("--", []),
        (None, []),
    ],
)
def test_words_in_any_script(text, expected):
    assert sorted(words(pl.Series([text], dtype=pl.String))["word"]) == sorted(expected)


def test_titles_are_text_and_codes_are_not():
    assert is_text(pl.Series([f"order {i} came late" for i in range(20)]))
    assert is_text(pl.Series([f"第{i}个订单迟到了" for i in range(20)]))
    assert not is_text(pl.Series([f"a{i}-b2-c3@mail.example" for i in range(20)]))
    assert not is_text(pl.Series(["paid by card", "paid in cash"] * 10))
    assert not is_text(pl.Series([f"New Town{i}" if i % 2 else f"Town{i}" for i in range(40)]))


def notes(count, rng, letters="abcdefgh"):
    vocabulary = [a + b for a in letters for b in letters]
    return [" ".join(rng.choice(vocabulary, rng.integers(3, 9))) for _ in range(count)]


def test_weights_equal_scikit_learns():
    texts = pl.Series(notes(30, np.random.default_rng(0)))
    ours = Vocabulary.fit(texts).transform(texts).toarray()
    theirs = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts.to_list()).toarray()
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)


def test_forms_of_one_word_meet_in_their_stem():
    texts = pl.Series(["refunds", "refunded", "refer", "refer"])
    rows = Vocabulary.fit(texts).transform(texts).toarray()
    assert (rows @ rows[0]).tolist() == pytest.approx([1, 1, 0, 0])


def test_a_word_decides_and_the_model_does_not_hold_it(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.5
    texts = [f"{note} {'chargeback' if bad else 'thanks'}" for note, bad in zip(notes(200, rng), truth, strict=True)]
    nodes = pl.DataFrame({"id": range(200), "label": [None] * 80 + truth[80:].tolist(), "note": texts})
    network = kw.Network(nodes, attributes=["note"])
    kw.Auto().fit(network).save(tmp_path / "notes.kinwise")
    model = kw.load(tmp_path / "notes.kinwise")
    assert (model.predict(network).to_polars()["predicted"].to_numpy() == truth[:80]).mean() > 0.95
    assert b"chargeback" not in (tmp_path / "notes.kinwise").read_bytes()
    assert "chargeback" not in repr(model.sections())


def test_indicators_count_against_the_cap_on_narrow_columns():
    rng = np.random.default_rng(0)
    columns = {f"c{index}": rng.choice([*"abcdefghi"], 200) for index in range(30)}
    nodes = kw.Network(pl.DataFrame({"id": range(200), "label": [0, 1] * 100, **columns}), attributes=[*columns]).nodes
    encoder = AttributeEncoder.fit(nodes)
    narrow, wide = encoder.transform(nodes)
    assert narrow.shape[1] == len(encoder.narrow_names) == 99
    assert wide.shape[1] == 9 * len(encoder.wide_names) == 171
    assert (narrow > 0).sum() + wide.nnz == 30 * 200
