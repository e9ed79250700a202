"""Each group is described by words that are its own, and that give no row away."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_model import TOPICS

from ckmeans._text import terms
from ckmeans._text.terms import Term, telling_words

WORDS = ["card", "cards", "lost", "fee", "rate", "the", "not", "app", "."]


def words_of(*groups, most=6):
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    found = telling_words([text for group in groups for text in group], labels, len(groups), most)
    return [[term.word for term in group] for group in found]


def varied(*patterns, times=8):
    """Distinct texts: each gets a word of its own."""
    return [
        f"{pattern}. q{pattern_number}x{number}"
        for pattern_number, pattern in enumerate(patterns)
        for number in range(times)
    ]


OTHERS = varied("weather today", times=30)


def test_a_topics_words_describe_it(tickets):
    found = telling_words(tickets.body.tolist(), tickets.topic.to_numpy(), 3)
    assert [{term.word for term in group} for group in found] == [set(topic) for topic in TOPICS]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.lists(st.sampled_from(WORDS), max_size=5), st.integers(-1, 2)), max_size=30))
def test_shares_are_plain_counts_and_each_term_is_in_three_distinct_texts(rows):
    rows = [([*words, WORDS[label]] if words else [], label) for words, label in rows * 2]
    texts = [" ".join(words) for words, _ in rows]
    labels = np.array([label for _, label in rows], int)
    found = telling_words(texts, labels, 3, most=4)
    assert len(found) == 3
    for group, group_terms in enumerate(found):
        assert len(group_terms) <= 4
        for word, share, overall in group_terms:
            has = np.array([f" {word} " in f" {text} " for text in texts])
            assert (share, overall) == pytest.approx((has[labels == group].mean(), has.mean()))
            assert share >= overall
            assert len(set(np.array(texts)[has])) >= 3


@settings(max_examples=25)
@given(st.lists(st.text(st.characters(), max_size=12), max_size=6))
def test_any_text_is_taken(texts):
    assert words_of(varied("refund", *texts, times=3), OTHERS)[1] == ["weather today"]


def test_texts_in_no_group_and_empty_ones_count_among_all():
    texts = [*varied("refund", times=6), "", "", *varied("refund", times=1), *[" "] * 11]
    assert telling_words(texts, np.array([0] * 8 + [-1] * 12), 2) == [[Term("refund", 0.75, 0.35)], []]
    assert telling_words(["", ""], np.array([0, 1]), 2) == [[], []]


def test_forms_of_one_word_are_told_once():
    (found, _) = words_of(varied("card", "card", "Cards", "charged", "charged", "charging"), OTHERS)
    assert sorted(found) == ["card", "charged"]


def test_a_word_comes_in_its_usual_phrase_and_not_beside_it():
    (found, _) = words_of(varied("the exchange rate", "an exchange rate", "my exchange", "I top up"), OTHERS)
    assert found == ["exchange rate", "top up"]


def test_filler_needs_no_list():
    cards = varied("Ich habe die Karte verloren", "Wo ist die Karte", "Ich finde die Karte nicht")
    fees = varied("Ich habe die Gebühr bezahlt", "Wo ist die Gebühr", "Ich will die Gebühr nicht")
    found = words_of(cards, fees, most=2)
    assert [group[0] for group in found] == ["karte", "gebühr"]
    assert not {"ich", "die", "nicht"} & {word for group in found for term in group for word in term.split()}


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["我的信用卡丢了", "信用卡被偷", "怎么补办信用卡"], "信用卡"),
        (["カードをなくしました", "新しいカードがほしい", "ｶｰﾄﾞはどこ"], "カード"),
        (["手数料が高い", "この手数料は何", "手数料を返して"], "手数料"),
        (["再配置エラー", "接続の設置エラー", "位置エラー", "エラー"], "エラー"),
        (["मेरा कार्ड", "कार्ड कहाँ", "नया कार्ड"], "कार्ड"),
        (["so😡😡", "😡 why", "no!😡"], "😡"),
        (["👍🏽", "ok👍🏽", "👍🏽👍🏽"], "👍🏽"),
    ],
)
def test_other_scripts_and_emoji_have_terms(texts, first):
    assert words_of(varied(*texts), OTHERS)[0][0] == first


@pytest.mark.parametrize(
    "secret",
    [
        "jane.doe@example.com",
        "<josé@exämple.de>",
        "@janedoe",
        "https://example.com/reset?token=abc",
        "www.example.com",
        "example.com/janedoe",
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111\t1111\t1111\t1111",
        "+1 (555) 123-4567",
        "078-05-1120",
        "192.168.0.1",
        "GB29NWBK60161331926819",
        "a1b2c3d4e5",
        "\uff11\uff12\uff13\uff14\uff15\uff16",
    ],
)
def test_addresses_and_long_numbers_are_never_terms(secret):
    assert words_of(varied(f"refund {secret} late"), OTHERS)[0] == ["refund", "late"]


def test_short_numbers_may_be():
    assert words_of(varied("error 404"), varied("error 500")) == [["error 404"], ["error 500"]]


def test_copies_of_a_text_do_not_give_it_away():
    copies = ["Jane has diabetes", "jane has diabetes!", "JANE HAS DIABETES 1234567", "Jane has diabetes, sadly"] * 20
    assert words_of(copies, OTHERS)[0] == []


def test_groups_that_differ_only_in_a_weaker_word_get_other_headings():
    alike = ["card, lost, stolen"] * 7
    found = words_of(varied(*alike, "wallet"), varied(*alike, "abroad"), OTHERS * 20, most=3)
    assert [set(group) - {"card", "lost", "stolen"} for group in found[:2]] == [set(), {"abroad"}]


def test_groups_that_have_nothing_to_do_with_the_texts_get_few_words():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(500, size=10)) for _ in range(1000)]
    assert sum(map(len, telling_words(texts, rng.integers(5, size=1000), 5))) <= 5


def test_a_lone_group_gets_its_commonest_words():
    assert words_of(varied("my card", "the card", "a fee")) == [["card", "fee"]]


def test_a_sample_keeps_small_groups_and_true_shares(monkeypatch):
    monkeypatch.setattr(terms, "SAMPLE_TEXTS", 200)
    found = telling_words(varied("card", times=1990) + varied("refund", times=10), np.repeat([0, 1], [1990, 10]), 2)
    assert found == [[("card", 1, pytest.approx(0.995))], [("refund", 1, pytest.approx(0.005))]]


def test_labels_must_match_the_texts():
    with pytest.raises(ValueError, match="2 texts, but 3 labels"):
        telling_words(["a", "b"], np.zeros(3, int), 1)
