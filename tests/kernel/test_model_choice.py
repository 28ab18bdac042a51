from support.rows import opened

from gsv.kernel import accounts
from gsv.kernel.config.settings import Settings
from gsv.runtime.process.run.model_choice import embedded_model_setting


def test_choosing_the_embedded_model_never_downloads_another_providers_model(me, other, kernel):
    def chosen():
        with opened(kernel) as tx:
            return embedded_model_setting(Settings(tx, accounts.get(tx, "other-agent")))

    other.set("users/1002/ai/provider", "local")
    assert chosen() is None
    me.set("users/1002/ai/model", "/models/own.gguf")
    assert chosen().value == "/models/own.gguf"


def test_only_an_administrator_names_a_host_file_as_the_model(other, tmp_path):
    other.set("users/1002/ai/provider", "local")
    other.set("users/1002/ai/model", tmp_path / "missing.gguf")
    assert "Only an administrator" in other.run().run.error
