import gzip


def test_a_static_file_is_compressed_for_those_who_can_read_that_and_is_not_sent_twice(console):
    [sheet] = console.page("/chat").xpath("//link[@rel='stylesheet']/@href")
    plain, packed = console.get(sheet), console.get(sheet, **{"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(packed.data) == plain.data and len(packed.data) < len(plain.data) / 3
    assert (plain.headers["Content-Type"], packed.headers["Content-Encoding"]) == ("text/css", "gzip")
    assert console.get(sheet, **{"If-None-Match": packed.headers["ETag"]}).status == 304
    assert console.get("/static/forms.js", **{"If-None-Match": packed.headers["ETag"]}).status == 200
    assert console.get("/static/manifest.webmanifest").headers["Content-Type"] == "application/manifest+json"
