def test_models_lists_what_the_endpoint_offers_with_prices(me, gsv, model):
    model.routes["/v1/models"]["data"] = [{"id": "mock", "max_model_len": 32768}, {"id": "other"}]
    me.set("config/ai/prices", "mock=0.5/2")
    assert " ".join(gsv("models", "MO").stdout.splitlines()[-1].split()) == "mock (in use) $0.5 $2 32,768 - - -"
    assert [each["name"] for each in gsv.json("models")["models"]] == ["mock", "other"]
