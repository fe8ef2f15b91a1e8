import socket

import pytest

from tests.lakes import trimarf
from trimarf_assets.engine.lakes import open_lake


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example:3001"},
        {"host": "127.0.0.1.other.example"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:8000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_post(page, doubtful, headers):
    row = page.rows()[0]
    page.headers.update(headers)
    assert page.post("/api/objects", json={}).status_code == page.submit(row, "reject").status_code == 403
    assert open_lake(doubtful).files("review_decisions") == []


def test_nothing_is_served_without_the_token(page):
    requests = [route.path for route in page.app.routes if route.path.startswith("/api/")]
    assert {"/api/thumbnails", "/api/evidence", "/api/save"} <= set(requests)
    for wrong in ("token ", "token other"):
        page.headers["authorization"] = wrong
        assert {page.get(path).status_code for path in ("/", "/main.js", "/?token=", "/?token=é")} == {401}
        assert {page.post(path, json={}).status_code for path in requests} == {401}

    cookie = page.get(f"/?token={page.token}").raise_for_status().headers["set-cookie"]
    assert page.token not in cookie and page.get("/main.js").is_success
    assert {page.post(path, json={}).status_code for path in requests} == {401}


def test_only_small_json_is_posted(page):
    assert page.post("/api/save", data={"decision": "reject"}).status_code == 415
    assert page.post("/api/save", json={"caption": "x" * 5_000_000}).status_code == 413
    assert page.get("/api/save").is_client_error


def test_the_page_may_be_linked_to_but_not_framed_and_loads_only_from_itself(page):
    response = page.get("/", headers={"sec-fetch-site": "cross-site"}).raise_for_status()
    policy = response.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy and "default-src 'self'" in policy


def test_mistakes_get_one_line(lake, tmp_path):
    trimarf("review", "--lake", tmp_path / "nowhere").fails("There is no lake")
    trimarf("review", "--lake", lake, "--against", lake).fails("the lake itself")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        trimarf("review", "--lake", lake, "--port", taken.getsockname()[1]).fails("another --port")
