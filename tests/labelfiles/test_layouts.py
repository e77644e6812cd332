"""Other tools' tables are read as their authors meant, or refused with the true cause."""

import pytest
from test_labelfiles import HEAD, RAVEN, plain, tags, write

from sedlib.labelfiles import InputError, read_labels

FROG = [(1, 2, "frog")]
BIRDNET = RAVEN.format("Common Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)")
RUN = RAVEN.format("Begin File\tEnd File\tFile Offset (s)\tSpecies")


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", **options):
        return read_labels(write(tmp_path, {name: text}) / name, **options)

    return read


def timed(labels):
    assert {clip.known for clip in labels.clips.values()} == {"times"}
    return {name: clip.events for name, clip in labels.clips.items()}


def windows(labels):
    assert {clip.known for clip in labels.clips.values()} == {"tags"}
    return {name: clip.windows for name, clip in labels.clips.items()}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "fly_annotations.csv",
            "name,start_seconds,stop_seconds,channel\nfrog,1.0,2.0,-1\npulse,,,-1\nsine,nan,nan,-1\n",
            {"fly": FROG},
        ),
        ("song.wav.csv", "onset_s,label,offset_s\n1.0,frog,2.0\n", {"song.wav": FROG}),
        ("song.wav.csv", "onset_s,offset_s,label\n", {"song.wav": []}),
        ("song.audacity.txt", "1.0\t2.0\tfrog\n", {"song": FROG}),
        ("song.csv", "onset,duration,description\n0.5,2.0,frog\n", {"song": [(0.5, 2.5, "frog")]}),
        ("song.tsv", "onset\tduration\ttrial_type\n1\t1\tfrog\n", {"song": FROG}),
        ("t.csv", "sound.files,selec,start,end,bottom.freq,species\na.wav,1,1,2,3.5,frog\n", {"a.wav": FROG}),
        (
            "t.csv",
            "label,onset_s,offset_s,onset_sample,offset_sample,notated_path,annot_path,sequence,annotation\n"
            "frog,1,2,8000,16000,a.wav,a.xml,0,0\n",
            {"a.wav": FROG},
        ),
        (
            "t.csv",
            '"","filename","onset","offset","event_label"\n"1","a",1,2,"frog"\n"2","b",NA,NA,NA\n',
            {"a": FROG, "b": []},
        ),
        (
            "t.csv",
            "filename,onset,offset,event_label\na,1,2,NA\nb,NA,NA,NA\n",
            {"a": [(1, 2, "NA")], "b": []},
        ),
        ("t.tsv", '"file"\t"start"\t"end"\t"label"\n"1"\t"a.wav"\t1\t2\t"frog"\n', {"a.wav": FROG}),
        ("t.csv", "filename,onset (ms),offset (ms),label\na,1000,2000,frog\n", {"a": FROG}),
        ("t.csv", "recording,start_ms,duration_ms,class\na,1000,1000,frog\n", {"a": FROG}),
        ("t.csv", "file,start_min,end_min,label\na,0.5,1,frog\n", {"a": [(30, 60, "frog")]}),
        ("t.csv", "take,from,to,species\na.wav,1,2,frog\nb.wav,1,2,frog\n", {"a.wav": FROG, "b.wav": FROG}),
        ("t.csv", "file,start,end,offset,label\na,1,2,60,frog\n", {"a": FROG}),
        ("t.csv", "file,start_time,offset,duration,label\na,05:00,1,1,frog\n", {"a": FROG}),
        ("t.csv", "file,start,end,labels\na,1,2,frog\n", {"a": FROG}),
        ("t.csv", "Recording:,north\nfile,start,end,label\na,1,2,frog\n", {"a": FROG}),
        ("t.csv", "Audiofilename,Starttime,Endtime,frog\na.wav,1,2,POS\na.wav,3,4,NEG\n", {"a.wav": FROG}),
        ("t.csv", "file,begin_time_s,end_time_s,label\na,1,2,frog\nb,1,2,frog\n", {"a": FROG, "b": FROG}),
        ("t.csv", "file,start,end,label,annotation\na,1,2,f,loud\n", {"a": [(1, 2, "f")]}),
        ("t.csv", "file,start,end,label,status\na,1,2,frog,confirmed\na,4,5,frog,rejected\n", {"a": FROG}),
        ("t.csv", "file,start,end,label,sequence\na,1,2,frog,1\n", {"a": FROG}),
        ("t.csv", "plot,file,start,end,label\nn,a,1,2,frog\ns,a,1,2,frog\n", {"n/a": FROG, "s/a": FROG}),
        (
            "t.csv",
            "IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\na,1,1,frog,\nb,1,1,owl,frog\nb,3,1,Noise,\n",
            {"a": FROG, "b": FROG},
        ),
        ("a.txt", "1\t2\tfrog\n3\t4\t[cough, laugh]\n", {"a": [*FROG, (3, 4, "[cough, laugh]")]}),
        ("a.txt", "1\t2\tcall, start, end\n", {"a": [(1, 2, "call, start, end")]}),
        ("a.txt", RAVEN.format("Annotation\tSpecies") + "1\tS\t1\t1\t2\t\tfrog\n", {"a": FROG}),
    ],
)
def test_tables_of_times(read, name, text, expected):
    assert timed(read(text, name)) == expected


@pytest.mark.parametrize(
    ("name", "text", "recording"),
    [
        ("a.BirdNET.results.txt", "3.0\t6.0\tStrix aluco, Tawny Owl\t0.9000\n", "a"),
        ("a.BirdNET.results.txt", "3.0\t6.0\tStrix aluco_Tawny Owl\t0.9000\n", "a"),
        ("t.txt", BIRDNET + "1\tS\t1\t63\t66\tTawny Owl\ttawowl1\t0.9\tD:\\site\\a.wav\t3\n", "a.wav"),
        (
            "a.BirdNET.results.csv",
            "Start (s),End (s),Scientific name,Common name,Confidence\n3,6,Strix aluco,Tawny Owl,0.9\n",
            "a",
        ),
        (
            "t.csv",
            "Start (s),End (s),Scientific name,Common name,Confidence,File\n3,6,S a,Tawny Owl,0.9,/d/a.wav\n",
            "a.wav",
        ),
        (
            "t.csv",
            "INDIR,FOLDER,IN FILE,OFFSET,DURATION,TOP1MATCH,TOP1DIST\n/d,site,a.wav,3.0,3.0,Tawny Owl,0.9\n",
            "site/a.wav",
        ),
    ],
)
def test_each_of_birdnet_s_outputs_gives_the_same_event(read, name, text, recording):
    found = read(text, name)
    assert timed(found) == {recording: [(3, 6, "Tawny Owl")]}
    assert found.clips[recording].confidences == [0.9]
    assert timed(read(text, name, threshold=0.95)) == {recording: []}


def test_birdnet_s_quiet_files_and_settings(tmp_path):
    files = {
        "a.BirdNET.selection.table.txt": BIRDNET + "1\tS\t1\t0\t3\tnocall\tnocall\t1.0\t/d/a.wav\t0\n",
        "b.BirdNET.results.csv": "Start (s),End (s),Scientific name,Common name,Confidence,File\n",
        "c.BirdNET.results.txt": "",
        "BirdNET_analysis_params.csv": "File splitting duration,Segment length,Sample rate\n600,3.0,48000\n",
    }
    assert timed(read_labels(write(tmp_path, files))) == {"a.wav": [], "b": [], "c": []}


def test_audioset_s_strong_labels_get_their_names(read, tmp_path):
    text = "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\n"
    text += "abcdefghijk_30000\t0.5\t2\t/m/1\nabcdefghijk_30000\t3\t4\t/m/2\n"
    assert timed(read(text)) == {"abcdefghijk_30000": [(0.5, 2, "/m/1"), (3, 4, "/m/2")]}
    write(tmp_path, {"mid_to_display_name.tsv": "/m/1\tDog\n/m/2\tSpeech\n"})
    assert read(text).classes == ("Dog", "Speech")


@pytest.mark.parametrize(
    "text",
    [
        "file,owl,no\na,1,0\nb,0,1\nc,0,0\n",
        ",file,owl,no,fold,notes\n0,a,1.0,0.0,0,wind\n1,b,0.0,1.0,1,\n2,c,0.0,0.0,1,\n",
        "file;owl;no\na;TRUE;FALSE\nb;FALSE;TRUE\nc;FALSE;FALSE\n",
        "file,owl,no\na,x,\nb,,x\nc,,\n",
        "```csv\nfile,owl,no,rain\na,1,0,\nb,0,1,\nc,0,0,\nTotal,1,1,\n```\n",
        "file,species,present\na,owl,1\na,no,0\nb,no,1\nc,owl,0\n",
        "file,label,category,sentiment\na,owl,x,positive\nb,no,x,negative\nc,,,\n",
        "file,species,count\na,owl,3\nb,no,1\nc,owl,0\n",
        "file,species,status\na,owl,present\nb,no,Present\nc,owl,absent\n",
        "file,species,label\na,owl,1\nb,no,1\nc,owl,0\n",
        "file,species,false_positive\na,owl,\nb,no,\nc,owl,x\n",
        "file,label\na,['owl']\nb,['no']\nc,[]\n",
        'file,labels\na,"[""owl""]"\nb,{\'no\'}\nc,set()\n',
        '"file","species"\n"a","owl"\n"b","no"\n"c",NA\n',
    ],
)
def test_tables_of_tags(read, text):
    found = read(text)
    assert tags(found) == {"a": {"owl"}, "b": {"no"}, "c": set()}
    assert {clip.known for clip in found.clips.values()} == {"tags"}


def test_the_times_of_urbansound_are_places_in_other_files(read):
    found = read("slice_file_name,fsID,start,end,salience,fold,classID,class\na.wav,7,58.5,62.5,1,5,3,dog\n")
    assert plain(found) == {"a.wav": ("tags", [(0, 1, "dog")])}


@pytest.mark.parametrize(
    "text",
    [
        "file,start_time,end_time,A,B\na,0,3,1,1\na,3,6,1,0\na,6,9,0,0\n",
        "file,start_time,end_time,labels\na,0,3,\"['A', 'B']\"\na,3,6,['A']\na,6,9,[]\n",
        "file,start_time,end_time,label\na,0,3,['A' 'B']\na,3,6,['A']\na,6,9,[]\n",
        'file,start_time,end_time,labels\na,0,3,"A,B"\na,3,6,A\na,6,9,\n',
        "file,window_start,window_end,label\na,0,3,A\na,0,3,B\na,3,6,A\na,6,9,\n",
    ],
)
def test_the_tags_of_windows_are_not_events(read, text):
    assert windows(read(text)) == {"a": [(0, 3, {"A", "B"}), (3, 6, {"A"}), (6, 9, set())]}


def test_further_columns_of_classes_are_used(read):
    assert tags(read("primary_label,secondary_labels,filename\nowl,['tit'],a\n")) == {"a": {"owl", "tit"}}
    text = (
        BIRDNET[:-1]
        + "\tAnnotation\n1\tS\t1\t1\t2\tOwl\towl\t0.9\ta\t1\tfrog\n2\tS\t1\t3\t4\tOwl\towl\t0.9\ta\t3\tno\n"
    )
    assert timed(read(text)) == {"a": FROG}


def test_a_threshold_is_used_or_refused(read):
    assert timed(read("file,start,end,x\na,1,2,0.9\na,3,6,0.1\n", label="frog", threshold=0.5)) == {"a": FROG}
    assert timed(read("file,start,end,label,score\na,1,2,frog,90%\na,3,6,frog,5%\n", threshold=0.5)) == {
        "a": FROG
    }
    with pytest.raises(InputError, match="no label file has a column of confidences"):
        read(HEAD + "a\t1\t2\tfrog\n", threshold=0.5)


def test_tags_with_no_verdict_are_left_out_and_not_absent(read):
    found = read("file,A,B\na,1,0\nb,,0\n")
    assert tags(found) == {"a": {"A"}} and "no verdict" in found.notes[-1]
    found = read("file,start_time,end_time,A,B\na,0,3,1,0\na,3,6,NaN,0\n")
    assert windows(found) == {"a": [(0, 3, {"A"})]}


def test_a_checked_list_has_events_absences_and_unknown_spans(read):
    clip = read(HEAD[:-1] + "\tcorrect\na\t1\t2\tfrog\t1\na\t3\t4\tfrog\t0\na\t5\t6\tfrog\t\n").clips["a"]
    assert (clip.events, clip.unknown) == (FROG, [(5, 6)])


@pytest.mark.parametrize(
    "text", [RAVEN.format("Species") + "1\tS\t1\t1\t2\tfrog\n2\tS\t1\t3\t4\t\n", "1\t2\tfrog\n3\t4\t\n"]
)
def test_a_blank_selection_is_unknown(read, text):
    found = read(text, "a.txt")
    assert (found.clips["a"].events, found.clips["a"].unknown) == (FROG, [(3, 4)])
    assert "unknown: 1" in found.notes[0]


def test_confidences_need_a_threshold(read):
    text = HEAD[:-1] + "\tconfidence\na\t0\t1\tcar\t0.02\na\t0\t1\tbird\t0.6\na\t0.5\t2\tbird\t0.95\n"
    with pytest.raises(InputError, match=r"'confidence' .* give a --threshold"):
        read(text)
    assert timed(read(text, threshold=0.7)) == {"a": [(0.5, 2, "bird")]}
    assert read(text.replace("0.02", ""), threshold=0.7).clips["a"].unknown == [(0, 1)]
    clip = read(text, threshold=0).clips["a"]
    assert (clip.events, clip.confidences) == ([(0, 1, "car"), (0, 2, "bird")], [0.02, 0.95])
    assert tags(read("file,A,B\na,0.9,-2.5\nb,0.1,0.2\n", threshold=0.5)) == {"a": {"A"}, "b": set()}


def test_the_label_may_be_in_any_column_or_in_none(read):
    other = RAVEN.format("Who\tSpecies") + "1\tS\t1\t1\t2\tfrog\tRana\n"
    assert timed(read(other, "a.txt", label_column="who")) == {"a": FROG}
    with pytest.raises(InputError, match="no label file has a column or tier 'Whom'"):
        read(other, label_column="Whom")
    for text in (RAVEN.format("Low Freq (Hz)") + "1\tS\t1\t1\t2\t500\n", "1\t2\t\n", "start,end\n1,2\n"):
        assert timed(read(text, "a.txt", label="frog")) == {"a": FROG}
        with pytest.raises(InputError, match="--label"):
            read(text, "a.txt")
    for heading in ("present", "label", "hasbird"):
        assert tags(read(f"file,{heading}\na,1\nb,0\n", label="owl")) == {"a": {"owl"}, "b": set()}
    assert timed(read(HEAD + "a\t1\t2\tfrog\n", label="owl")) == {"a": FROG}


def test_files_of_one_name_at_two_sites_stay_apart(read, tmp_path):
    expected = {"north/a.wav": FROG, "south/a.wav": [(4, 5, "owl")]}
    text = RAVEN.format("Begin File\tBegin Path\tFile Offset (s)\tAnnotation")
    text += (
        "1\tS\t1\t1\t2\ta.wav\tD:\\north\\a.wav\t1\tfrog\n2\tS\t1\t64\t65\ta.wav\tD:\\south\\a.wav\t4\towl\n"
    )
    assert timed(read(text)) == expected
    assert timed(read("site,file,start,end,label\nnorth,a.wav,1,2,frog\nsouth,a.wav,4,5,owl\n")) == expected
    tables = {"north/t.tsv": HEAD + "a.wav\t1\t2\tfrog\n", "south/t.tsv": HEAD + "a.wav\t4\t5\towl\n"}
    assert timed(read_labels(write(tmp_path / "tables", tables))) == expected
    write(tmp_path, {"north/a.wav.txt": "1\t2\tfrog\n", "south/a.wav.txt": "4\t5\towl\n"})
    assert timed(read_labels([tmp_path / "north", tmp_path / "south"])) == expected


def test_a_raven_selection_runs_from_one_file_into_the_next(read):
    crossing, later = "1\tS\t1\t59\t62\ta\tb\t59\tfrog\n", "2\tS\t1\t70\t71\tb\tb\t10\towl\n"
    expected = {"a": [(59, 60, "frog")], "b": [(0, 2, "frog"), (10, 11, "owl")]}
    assert timed(read(RUN + crossing + later)) == expected
    assert timed(read((RUN + crossing + later).replace("End File", "Notes"))) == expected
    found = read(RUN + crossing)
    assert tags(found) == {"a": {"frog"}, "b": {"frog"}}
    assert [clip.unknown for clip in found.clips.values()] == [[(59, 62)], [(0, 3)]]


def test_raven_tables_joined_end_to_end_are_not_one_sequence(read):
    rows = "1\tS\t1\t59\t62\ta\t\t59\tfrog\n1\tS\t1\t1\t2\tb\t\t1\tfrog\n2\tS\t1\t61\t62\tc\t\t1\tfrog\n"
    assert timed(read(RUN + rows)) == {"a": [(59, 62, "frog")], "b": FROG, "c": FROG}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,frog\n", "line 1: the headings 'a', 'b', 'c' are not known"),
        ("who,when,how_long,what\nx,1,2,frog\n", "line 1: the headings 'who', .* are not known"),
        ("who,when,how_long,what\nx.wav,1,2,frog\n", "line 1: the header has no event_label column"),
        ("take,start,end,label\n1,1,2,frog\n2,1,2,owl\n", "'take' may tell recordings apart"),
        ("file,onset_sample,offset_sample,label\na,1,2,frog\n", "counts samples or frames"),
        ("file,start_ms,end,label\na,1,2,frog\n", "only one of 'start_ms' and 'end' states its unit"),
        ('file,start_ms,end_ms,label\na,900,"1,500",frog\n', "comma may part thousands"),
        ("file,start (h),end (h),label\na,2,3,frog\n", "cannot use 'start .h.'"),
        ("1.5,0,0.5,frog\n", "no header says what they are"),
        (",start,end,label\nrec1,1,2,frog\nrec2,1,2,frog\n", "may tell recordings apart"),
        ("file,start_min,start_sec,end_min,end_sec,label\na,1,30,2,45,frog\n", "of minutes and of seconds"),
        ('file,label\na,"[{""start"":1.5}]"\n', "holds JSON"),
        ('file,labels\na,"[0, 1, 0]"\n', "is a vector"),
        ("file,label,class_prob\na,owl,0.1\n", "'class_prob' makes each row more or less likely"),
        ("a.wav,1,2,frog,0.9\n", "no header says what they are"),
        ("file,species,present\na,owl,probably\n", "line 2: under 'present', 'probably' is neither"),
        ("file,species,reviewed\na,owl,0\n", "may say that a row's sound is absent"),
        ("file,A,B\na,#REF!,1\nb,0,1\n", "line 2: under 'A', '#REF!' is neither"),
        ("file,A,B\na,1,0.4\nb,0,0.2\n", "'B' holds other numbers than 1 and 0.* --threshold"),
        ('file,start,end,labels\na,0,1,"x, y"\na,2,5,z\na,6,9,z\n', "'x, y' may be one class or several"),
        (RAVEN.format("Who") + "1\tS\t1\t1\t2\tfrog\n", "--label-column .perhaps 'Who'."),
        (
            RAVEN.format("File Offset (s)\tSpecies") + "1\tS\t1\t61\t62\t1\tfrog\n",
            "needs the column Begin File",
        ),
        (b"PK\x03\x04\x14\0\0\0", "not UTF-8 text; save it as CSV"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=rf"^\S*t\.csv\W.*{message}[^\n]*$"):
        read(text)


def test_other_tables_in_a_folder_are_passed_over(tmp_path):
    files = {
        "a.txt": "1\t2\tfrog\n",
        "durations.tsv": "filename\tduration\na.wav\t10.0\n",
        "places.csv": "file,lat,lon,habitat\na.wav,51.2,0.4,marsh\n",
        "species.csv": "species,code\nfrog,FRG\n",
        "visits.csv": "site,start,end\nnorth,1 May,3 May\n",
    }
    found = read_labels(write(tmp_path, files))
    assert timed(found) == {"a": FROG} and "passed over: 4" in found.notes[0]


def textgrid(tiers, *, short=False, start=0):
    lines = [f"xmin = {start}", "xmax = 9", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, marks) in enumerate(tiers.items(), 1):
        points = len(marks[0]) == 2
        kind, items = ("TextTier", "points") if points else ("IntervalTier", "intervals")
        lines += [f"item [{number}]:", f'class = "{kind}"', f'name = "{name}"', "xmin = 0", "xmax = 9"]
        lines.append(f"{items}: size = {len(marks)}")
        for place, (*times, text) in enumerate(marks, 1):
            keys = ["number"] if points else ["xmin", "xmax"]
            lines += [f"{items} [{place}]:", *(f"{key} = {t}" for key, t in zip(keys, times, strict=True))]
            lines.append('text = "{}"'.format(text.replace('"', '""')))
    if short:
        lines = [line.split(" = ", 1)[-1].removeprefix("tiers? ") for line in lines if line[-1] != ":"]
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + " \n".join(lines) + " \n"


TIERS = {"calls": [(0, 5e-05, ""), (5e-05, 2, 'é "item [2]"'), (2, 9, " ")], "bell": [(3, "ding")]}


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-16-le"), ("", "latin-1")],
)
def test_a_textgrid_in_each_form_that_praat_writes(read, short, mark, encoding):
    found = read((mark + textgrid(TIERS, short=short)).encode(encoding), "a.TextGrid")
    assert timed(found) == {"a": [(5e-05, 2, 'é "item [2]"')]}


def test_a_textgrid_s_tiers(read):
    text = textgrid({"words": [(1, 2, "frog")], "phones": [(1, 1.5, "f")]})
    assert read(text, "a.TextGrid").classes == ("f", "frog")
    assert timed(read(text, "a.TextGrid", label_column="words")) == {"a": FROG}
    assert read(textgrid({"frog": [(1, 2, "x")], "owl": [(1, 3, "x")]}), "a.TextGrid").classes == (
        "frog",
        "owl",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (textgrid(TIERS, short=True)[:-9], "cut short"),
        (textgrid(TIERS, start=4), "starts at 4 s"),
        (b"ooBinaryFile\x08TextGrid\0\0", "save it as text"),
        ('File type = "ooTextFile"\nObject class = "Pitch 1"\n', "no TextGrid"),
    ],
)
def test_a_textgrid_that_cannot_be_trusted_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"^\S*a\.TextGrid: .*{message}"):
        read(text, "a.TextGrid")


def test_one_folder_a_class(tmp_path):
    names = ["owl/a.wav", "owl/2024/b.wav", "frog/2024/a.wav", "Background/c.wav", "noise/d.mp3", "loose.wav"]
    write(tmp_path, dict.fromkeys(names, "") | {"README.txt": "From the marsh."})
    assert tags(read_labels(tmp_path)) == {
        "owl/a.wav": {"owl"},
        "owl/2024/b.wav": {"owl"},
        "frog/2024/a.wav": {"frog"},
        "Background/c.wav": set(),
        "noise/d.mp3": set(),
    }


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train/a.wav test/b.wav", "splits, not classes"),
        ("north/owl/a.wav south/owl/b.wav", "which folder of 'south/owl' is the class"),
        ("audio/owl/a.wav audio/frog/b.wav", "which folder of 'audio/owl' is the class"),
        ("a.wav b.wav", "no label files, and no folders of audio"),
    ],
)
def test_folders_that_may_not_be_classes_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(tmp_path, dict.fromkeys(names.split(), "")))
