"""Users' files, as people really save them."""

import openpyxl
import pandas as pd
import pytest

from fastsim import FastsimError, FastsimWarning
from fastsim.datasets import load, read_task

pytestmark = pytest.mark.filterwarnings("error::fastsim.FastsimWarning")

PAIRS = [("tiger", "cat", 7.35), ("café", "null", 6.5), ("none", "#1", -1.0)]
CHOICES = [("big", ("red", "large", "wet"), 1), ("fast", ("quick", "tall", "sad"), 0)]
ANALOGIES = [("kin", "man", "king", "woman", ("queen",)), ("kin", "he", "she", "boy", ("girl",))]


@pytest.fixture
def read(tmp_path):
    def read(text, name="mine.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return rows(read_task(tmp_path / name, **options))

    return read


def rows(task):
    return list(task.items.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "text",
    [
        "word1,word2,rating\ntiger,cat,7.35\ncafé,null,6.5\nnone,#1,-1\n",
        "tiger cat 7.35\ncafé  null 6.5 \nnone\u00a0#1 -1",
        "\ufefftiger\tcat\t7.35\r\ncafe\u0301\tnull\t6.5\r\n\r\nnone\t#1\t\u22121\r\n",
        "Wort A;Wort B;Ähnlichkeit (0-10)\ntiger;cat;7,35\ncafé;null;6,5\nnone;#1;-1\n;;\n",
        'sep=,\n"tiger","cat","7,35"\n"café","null","6,5"\n"none","#1","-1"\n',
        "Study 2,,\n\nWord 1,Word 2,Human (mean)\ntiger,cat,7.35\ncafé,null,6.5\nnone,#1,-1\n",
        "id,sd,score,w2,pos,w1\n1,.2,7.35,cat,N,tiger\n2,.1,6.5,null,N,café\n3,.4,-1,#1,A,none\n",
        "# from a pilot\n,a,b,c\n0,tiger,cat,7.35\n1,café,null,6.5\n2,none,#1,-1\n",
    ],
)
def test_ratings(read, text):
    assert read(text) == PAIRS


def test_another_encoding_is_named_not_guessed(read):
    text = "tiger,cat,7.35\ncafé,null,6.5\nnone,#1,-1\n"
    for encoding in ("cp1252", "utf-16-le"):
        with pytest.raises(FastsimError, match="not UTF-8.*--encoding"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding=encoding) == PAIRS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
def test_a_byte_order_mark_names_its_encoding(read, encoding):
    text = "\ufefftiger\tcat\t7.35\r\ncafé\tnull\t6.5\r\nnone\t#1\t-1\r\n".encode(encoding)
    assert read(text) == read(text, encoding="cp1252") == PAIRS


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "mine.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("ratings")
    for row in [["Pilot"], [], [None, "word1", "word2", "mean"], *([None, *p] for p in PAIRS)]:
        sheet.append(row)
    book.save(path)
    assert rows(load(path)) == PAIRS
    book.create_sheet("more").append(["a", "b", 1])
    book.save(path)
    with pytest.raises(FastsimError, match="ratings, more"):
        load(path)
    assert rows(read_task(path, sheet="ratings")) == PAIRS


def test_data_frames():
    frame = pd.DataFrame(PAIRS, columns=["word1", "word2", "similarity"])
    for form in (frame, frame.iloc[:, ::-1], pd.DataFrame(PAIRS), frame.set_index("word1")):
        assert rows(load(form)) == PAIRS
    assert read_task(frame, measures="relatedness").measures == "relatedness"


def test_columns_can_be_named(read):
    text = "x,y,old,new\ntiger,cat,1,7.35\ncafé,null,5,6.5\nnone,#1,2,-1\n"
    with pytest.raises(FastsimError, match="'old', 'new'.*--columns"):
        read(text)
    assert read(text, columns=["x", "y", "new"]) == read(text, columns=[1, 2, 4]) == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "probe,c1,c2,c3,answer\nbig,red,large,wet,large\nfast,quick,tall,sad,quick\n",
        "answer;C;B;A;question\nb;wet;large;red;big\nA;sad;tall;quick;fast\n",
        "key,option3,option1,option2,stem\n2,wet,red,large,big\n1,sad,quick,tall,fast\n",
        "big:red:large:wet:2\nfast:quick:tall:sad:1\n",
    ],
)
def test_choices(read, text):
    assert read(text) == CHOICES


def test_toefl_files_are_found_in_the_data_folder(tmp_path):
    (tmp_path / "toefl").mkdir()
    questions = "1.\tbig\na.\tred\nb.\tlarge\nc.\twet\n\n2.\tfast\na.\tquick\nb.\ttall\nc.\tsad\n"
    (tmp_path / "toefl/toefl.qst").write_text(questions)
    with pytest.raises(FileNotFoundError, match="toefl.ans"):
        load("toefl", tmp_path)
    (tmp_path / "toefl/toefl.ans").write_text("1\t(a,b,c)\t-\tb\n\n2\t(a,b,c)\t-\ta\n")
    assert rows(load("toefl", tmp_path)) == CHOICES


@pytest.mark.parametrize(
    "text",
    [
        ": kin\nman king woman queen\nhe she boy girl\n",
        ": kin\nman\u00a0king\u00a0woman\u00a0queen\nhe she boy girl\n",
        "b*,b,a*,a,category\nqueen,woman,king,man,kin\ngirl,boy,she,he,kin\n",
    ],
)
def test_analogies(read, text):
    assert read(text) == ANALOGIES


def test_an_analogy_may_list_several_answers(read):
    assert read("dog puppy cat kitten/kitty\n")[0][-1] == ("kitten", "kitty")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("word1,word2,rating\n", "no rows"),
        ("x\ty\t7..5\nc\td\t1\ne\tf\t2\n", "line 1: '7..5' is not a number"),
        ("x\ty\tabout 7.5\nc\td\t1\ne\tf\t2\n", "line 1: 'about 7.5'"),
        ("a\tb\t1,234\nc\td\t2\n", "line 1: '1,234' could be"),
        ("word1,word2,rating\na,b,7,35\n", "line 2 has more cells"),
        ('a,b,1\n"c,d,2\ne,f,3\n', "line 2: cannot be split"),
        ("probe,c1,c2,answer\nbig,red,wet,large\n", "line 2: the answer 'large' is none"),
        ("p q r s\nnew york usa paris france\np q s t\n", "more than four words"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(FastsimError, match=message):
        read(text)


def test_rows_that_are_left_out_are_named(read):
    with pytest.warns(FastsimWarning, match="left out lines 3, 4"):
        assert read("w1,w2,score\na,b,1\nc,d,n/a\n,f,2\n") == [("a", "b", 1)]
    with pytest.warns(FastsimWarning, match="line 2, taken for a comment"):
        assert read("w1,w2,score\n# 1 hit,song,9\na,b,1\n") == [("a", "b", 1)]
    with pytest.warns(FastsimWarning, match="left out line 2"):
        assert len(read(": kin\nman\nhe she boy girl\n")) == 1


CATS = [("cat", "dog", 0.9), ("cat", "sky", 0.1)]
JUDGED = [("cat", "dog", 1), ("cat", "sky", 0)]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("cat:dog:0.9:n:n\ncat:sky:0.1:n:n\n", CATS),
        ("cat NN dog NN 0.9\ncat NN sky NN 0.1\n", CATS),
        ("cat n dog n 2\ncat n sky n 1\n", [("cat", "dog", 2), ("cat", "sky", 1)]),
        ("W1 W2 POS AVG_SCORE SCORES..\ncat dog N 0.9 1 0.8\ncat sky N 0.1 0 0 0.3\n", CATS),
        ("w1,w2,mean,ratings\ncat,dog,0.9,1,0.8\ncat,sky,0.1,0.1\n", CATS),
        ("w1,w2,score,remark\ncat,dog,0.9,pets, both\ncat,sky,0.1,\n", CATS),
        ('"word1" "word2" "rating"\n"1" "cat" "dog" 0.9\n"2" "cat" "sky" 0.1\n', CATS),
        ("w1,w2,rt,similarity_judged\ncat,dog,512,0.9\ncat,sky,634,0.1\n", CATS),
        ("cat,dog,0.9,TRUE\ncat,sky,0.1,FALSE\n", CATS),
        ('"","word1","word2","related"\n"1","cat","dog",TRUE\n"2","cat","sky",FALSE\n', JUDGED),
        ("w1,w2,is_synonym,rt\ncat,dog,yes,512\ncat,sky,no,634\n", JUDGED),
        ("cat\tdog\tTRUE\ncat\tsky\tFALSE\n", JUDGED),
        (": verbs in past\ngo went see saw\n", [("verbs in past", "go", "went", "see", ("saw",))]),
        (":part 2\ngo went see saw\n", [("part 2", "go", "went", "see", ("saw",))]),
        ("good bad yes no\n", [("", "good", "bad", "yes", ("no",))]),
        ("land1\tort1\tland2\tort2\naa\tbb\tcc\tdd\n", [("", "aa", "bb", "cc", ("dd",))]),
        ("land,ort,land,ort\nperu,lima,italy,rome\n", [("", "peru", "lima", "italy", ("rome",))]),
        ("1,big,red,large,wet,large\n2,fast,quick,tall,sad,quick\n", CHOICES),
    ],
)
def test_the_kind_is_decided_on_evidence(read, text, items):
    assert read(text) == items


def test_named_columns_are_obeyed_over_a_ragged_tail(read):
    text = "WORD1 WORD2 POS AVG_SCORE SCORES..\ncat dog N 0.9 5 6\ncat sky N 0.1 1 2 1\n"
    assert read(text, columns=["WORD1", "WORD2", "AVG_SCORE"]) == CATS


def test_two_columns_are_examples_of_one_relation(read):
    text = "cat\tcats\nice cream\tice creams\nfish\tfish/fishes\n"
    with pytest.raises(FastsimError, match='kind="analogies"'):
        read(text)
    items = read(text, kind="analogies")
    assert len(items) == 6 and ("", "cat", "cats", "fish", ("fish", "fishes")) in items
    assert read(text, "I01 [noun - plural_reg].txt") == items


@pytest.mark.parametrize("name", ["rt", "mean_rt", "rating_sd", "mean valence"])
def test_a_column_that_is_not_named_as_a_rating_is_not_taken_silently(read, name):
    text = f"word1,word2,{name}\ncat,dog,0.9\ncat,sky,0.1\n"
    with pytest.warns(FastsimWarning, match=f"'{name}' is taken as the rating.*--columns"):
        assert read(text) == CATS
    assert read(text, columns=["word1", "word2", name]) == CATS


def test_a_line_that_may_be_a_header_is_named(read):
    text = "Land,Hauptstadt,Staat,Stadt\nperu,lima,italy,rome\n"
    with pytest.warns(FastsimWarning, match="line 1 .* looks like a header"):
        assert len(read(text)) == 2
    assert len(read(text, columns="Land,Hauptstadt,Staat,Stadt")) == 1


def test_a_later_question_is_not_taken_for_a_header(read):
    assert len(read("go went see saw\nleft right first second\n")) == 2


def test_other_columns_show_which_mark_is_decimal(read):
    text = "w1;w2;score;sd\na;b;1.520;0,5\nc;d;800;1,25\n"
    assert read(text) == [("a", "b", 1520), ("c", "d", 800)]
