"""A parameter that takes one value is never answered for one of several."""


def test_every_route_refuses_a_second_value_unless_it_takes_a_list(site):
    site.feed("367", min_count=1).add("a b")
    site.feed("406", min_count=1).add("a b")
    lists = set()
    for path, methods in site.ask("openapi.json")["paths"].items():
        for parameter in methods["get"]["parameters"]:
            name, is_list = parameter["name"], parameter["schema"].get("type") == "array"
            reply = site.get(path, **{name: ["367", "406"]})
            is_refused = f"{name}: It is given more than once" in reply.text
            assert is_refused != is_list, (path, name)
            assert is_list or (reply.status_code, "Give it once" in reply.text) == (400, True)
            lists |= {name} if is_list else set()
    assert lists == {"item", "exclude"}


def test_a_repeated_parameter_that_is_unknown_is_called_unknown(site):
    reply = site.get("/api/itemsets", items=["a", "b"])
    assert "items: There is no such parameter" in reply.json()["detail"]
