import pytest

from usher.loops import package

LOOP = """\
apiVersion: usher.dev/v1alpha1
kind: Loop
metadata: {name: triage}  # 분류
spec:
  schedule: "0 2 * * *"
  item:
    seat: TC
    inputFrom: {configMapKeyRef: {name: triage, key: prompt.md}}
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "package").mkdir()
    (folder / "loop.yaml").write_text(LOOP)
    (folder / "prompt.md").write_text("Triage.")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_good_package_passes_however_it_was_saved(folder, encoding):
    (folder / "loop.yaml").write_text(LOOP, encoding, newline="\r\n")
    (folder / "overlay.yaml").write_text("spec: {timeZone: Asia/Seoul, item: {retries: 2}}", encoding)
    assert package.verify(folder) == []


def test_an_overlaid_image_and_a_link_to_the_outside_are_both_refused(folder):
    (folder / "overlay.yaml").write_text("spec: {item: {template: {spec: {containers: [{image: other}]}}}}")
    (folder.parent / "secret").write_text("x")
    (folder / "prompt.md").unlink()
    (folder / "prompt.md").symlink_to("../secret")
    outside, overlaid = package.verify(folder)
    assert outside == "prompt.md: it leads outside the package"
    assert overlaid.startswith("overlay.yaml: spec.item.template.spec.containers may not be set.")


def test_every_error_is_reported_at_once(folder):
    (folder / "loop.yaml").write_text(LOOP.replace("0 2 * * *", "0 0 30 2 *").replace("seat", "saet"))
    (folder / "overlay.yaml").write_text("spec: {timeZone: Mars/Olympus}")
    errors = "\n".join(package.verify(folder))
    for words in "spec.item.seat", "spec.item.saet", "never fires", "overlay.yaml: spec.timeZone":
        assert words in errors


@pytest.mark.parametrize(
    ("data", "saying"),
    [
        (LOOP.encode("euc-kr"), "not UTF-8"),
        (b"", "one YAML mapping"),
        (b"a: [", "line 1, column 5: while parsing a flow"),
        (LOOP.replace(": ", ":\u00a0", 1).encode(), "Line 1 has a no-break space"),
        (LOOP.replace("Loop", "loop").encode(), "and 'loop'"),
        (f'{LOOP}    retries: "1"'.encode(), "spec.item.retries: Input should be a valid integer"),
        (b"spec: &itself {item: *itself}", "cannot be sent as JSON"),
        (b"spec: 3", "spec:"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(folder, data, saying):
    (folder / "loop.yaml").write_bytes(data)
    assert any(each.startswith("loop.yaml: ") and saying in each for each in package.verify(folder))
