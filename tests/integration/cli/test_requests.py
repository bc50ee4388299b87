import yaml

from tests.rig import build


async def send(usher, queue, *args):
    return (await usher("requests", "send", "--pool", queue.name, *args)).split()[0]


async def test_a_request_is_sent_listed_and_answered_once(usher, queue):
    await queue.pool(seats=build.seats(TC=1, UX=1))
    review = await send(usher, queue, "tc", "Review the cart.", "--from", "UX", "--card", "checkout")
    logo = await send(usher, queue, "UX", "Redraw the logo.")

    _, row = (await usher("requests", "list", "--to", "tc")).splitlines()
    assert row.split()[:5] == [review, "TC", "UX", "User", "Open"]
    assert row.endswith("Review the cart.")

    assert await usher("requests", "reply", review, "Looks good.") == f"{review} is Done\n"
    assert await usher("requests", "reply", logo, "Not now.", "--reject") == f"{logo} is Rejected\n"
    assert await usher.fails("requests", "reply", logo, "Yes.") == f'Request "{logo}" is already Rejected.'

    assert await usher.run("requests", "list") == (0, "", "None found.\n")
    closed = yaml.safe_load(await usher("requests", "list", "--all", "-o", "yaml"))["items"]
    assert {each["name"]: (each["phase"], each["reply"]) for each in closed} == {
        review: ("Done", "Looks good."),
        logo: ("Rejected", "Not now."),
    }
    edges = (await usher.json("loop", "activity"))["edges"]
    assert [(each["from"], each["kind"], each["to"]) for each in edges] == [
        ("seat:TC", "card", "card:checkout"),
        ("seat:TC", "reply", "seat:UX"),
        ("seat:UX", "request", "seat:TC"),
    ]


async def test_control_codes_are_kept_but_never_reach_the_terminal(usher, queue):
    await queue.pool()
    words = "\x1b[2J\x9b31m\u202e\r\n[bold]한글"
    await send(usher, queue, "TC", words, "--from", words, "--card", words)

    table = await usher("requests", "list")
    assert table.splitlines()[1].endswith(r"\x1b[2J\x9b31m\u202e\r\n[bold]한글")
    as_yaml = await usher("requests", "list", "-o", "yaml")
    assert yaml.safe_load(as_yaml)["items"][0]["text"] == words
    for shown in table, as_yaml, await usher("loop", "activity"):
        assert shown.replace("\n", "").isprintable()


async def test_each_mistake_gets_one_clear_line(usher, sandbox):
    await sandbox.pool()
    sending = ("requests", "send", "--pool", sandbox.name)

    assert 'has no seat "TX". Its seats are TC.' in await usher.fails(*sending, "TX", "Hello.")
    assert "spec.text" in await usher.fails(*sending, "TC", "")
    assert "cannot create" in await usher.fails(*sending, "TC", "Hello.", "--context", "nobody")
    assert 'no SeatRequest "nope"' in await usher.fails("requests", "reply", "nope", "Done.")
