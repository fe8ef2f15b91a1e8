from trimarf_assets.review import dealing, listing


def dealt(page, **hand):
    return [row["object_id"] for row in page.ask("deal", page=page.id, **hand)["rows"]]


def test_pages_of_separate_servers_hold_different_objects(page, doubtful, open_page, monkeypatch):
    first, second, third = (row["object_id"] for row in page.rows())
    other = open_page(doubtful)
    assert (dealt(page), dealt(other)) == ([first], [second])
    assert dealt(page, passed=[first]) == [third]
    assert dealt(other, held=[second]) == [first]  # what one skips, another gets
    assert page.ask("deal", page=page.id, held=[third]) | {"size": 0} == {
        "rows": [],
        "elsewhere": 2,
        "lost": [],
        "size": 0,
    }

    monkeypatch.setattr(dealing, "SECONDS", -1)
    other.ask("hold", page=other.id, held=[first, second])
    monkeypatch.setattr(dealing, "SECONDS", 60)
    assert dealt(page) == [first]
    assert other.ask("hold", page=other.id, held=[first, second]) == [first]


def test_of_two_pages_that_reach_for_an_object_at_once_one_gets_the_next(
    page, doubtful, open_page, monkeypatch
):
    first, second, _ = (row["object_id"] for row in page.rows())
    other, listed = open_page(doubtful), listing.page

    def overtaken(*arguments):
        monkeypatch.setattr(listing, "page", listed)
        assert dealt(other) == [first]
        return listed(*arguments)

    monkeypatch.setattr(listing, "page", overtaken)
    assert dealt(page) == [second]
