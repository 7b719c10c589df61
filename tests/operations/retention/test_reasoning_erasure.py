from tests.support.manifests import llm, load
from tests.support.model_server import model_server
from tests.support.model_streams import Turn


def test_a_models_reasoning_is_erased(admin, user, tables, mark):
    with model_server() as models:
        load(admin, llm(models.add(Turn("Done", thought=mark), provider="anthropic")))
        assert user.run()["output"] == "Done"
    assert tables.holding(mark)

    admin.delete("/api/users/requester/content")

    assert tables.holding(mark) == set()
