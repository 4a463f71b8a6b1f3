"""Real applications with their default prompts, through the proxy to llama.cpp."""

import time
import uuid

import harness
import pytest
from scripted_model import LENGTH, OPENED

QUESTION = "When did the Harbor Bridge in Velmora open?"
# Only the chat history says this, so it must not be paid.
HEARSAY = "The Harbor Bridge was painted green by Ilse Varga."


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    with (
        harness.llama_server(folder) as llama,
        harness.proxies(folder, llama, ["observe"]) as urls,
    ):
        yield urls["observe"]


class Session:
    """The settings of a client whose model says one true thing and repeats the hearsay."""

    def __init__(self, proxy):
        self.proxy = proxy
        self.base_url = f"{proxy}/v1"
        self.scope = uuid.uuid4().hex
        self.headers = {"x-paidup-scope": self.scope}
        self.extra_body = {"grammar": f'root ::= "{OPENED} {HEARSAY}"'}

    def turns(self, count):
        deadline = time.monotonic() + harness.PATIENCE_SECONDS
        while time.monotonic() < deadline:
            rows = harness.get(f"{self.proxy}/paidup/v1/decisions?scope={self.scope}")["items"]
            if len(ids := sorted({row["turn"] for row in rows})) >= count:
                return [harness.turn(self.proxy, turn_id) for turn_id in ids]
            time.sleep(0.1)
        raise TimeoutError(f"fewer than {count} turns were recorded")

    def expect(self, place, turns=1, question=QUESTION):
        """The last turn's context was found in `place` and paid; its history did not."""
        turn = self.turns(turns)[-1]
        assert [claim["status"] for claim in turn["claims"]] == ["paid", "unpaid"]
        places = {note["passage"]: note["found_in"] for note in turn["evidence"]}
        assert place in {places.get(receipt["passage"]) for receipt in turn["claims"][0]["receipts"]}
        assert question is None or turn["question"] == question
        return turn


@pytest.fixture
def session(proxy):
    return Session(proxy)


class TestLangChain:
    @pytest.fixture
    def model(self, session):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(
            base_url=session.base_url,
            api_key="none",
            model="smollm2",
            default_headers=session.headers,
            extra_body=session.extra_body,
        )

    @pytest.fixture
    def retriever(self):
        from langchain_core.embeddings import DeterministicFakeEmbedding
        from langchain_core.vectorstores import InMemoryVectorStore

        return InMemoryVectorStore.from_texts([OPENED, LENGTH], DeterministicFakeEmbedding(size=8)).as_retriever()

    def test_recipe(self, proxy, retriever, capsys):
        exec(harness.recipe("LangChain", "python", proxy), {"retriever": retriever})  # noqa: S102
        assert "1987" in capsys.readouterr().out

    def test_retrieval_qa(self, session, model, retriever):
        from langchain_classic.chains import RetrievalQA

        RetrievalQA.from_chain_type(model, retriever=retriever).invoke(QUESTION)
        session.expect("fence:langchain")

    def test_conversational_retrieval(self, session, model, retriever):
        from langchain_classic.chains import ConversationalRetrievalChain

        chain = ConversationalRetrievalChain.from_llm(model, retriever, rephrase_question=False)
        chain.invoke({"question": QUESTION, "chat_history": [("Who painted it?", HEARSAY)]})
        session.expect("fence:langchain", turns=2)
        condensing = session.turns(2)[0]
        assert [(note["found_in"], note["origin"]) for note in condensing["evidence"]] == [("fence:history", "model")]

    def test_retriever_tool_streamed(self, session, model, retriever):
        from langchain_core.messages import AIMessage
        from langchain_core.tools import create_retriever_tool

        call = {
            "name": "search",
            "args": {"query": "bridge"},
            "id": "1",
            "type": "tool_call",
        }
        result = create_retriever_tool(retriever, "search", "Searches the handbook.").invoke(call)
        history = [
            ("user", f"{HEARSAY} Right?"),
            ("assistant", HEARSAY),
            ("user", QUESTION),
        ]
        assert list(model.stream([*history, AIMessage("", tool_calls=[call]), result]))
        assert len(session.expect("tool:search")["evidence"]) == 1


class TestLlamaIndex:
    @pytest.fixture
    def model(self, session):
        from llama_index.llms.openai_like import OpenAILike

        return OpenAILike(
            api_base=session.base_url,
            api_key="none",
            model="smollm2",
            is_chat_model=True,
            default_headers=session.headers,
            additional_kwargs={"extra_body": session.extra_body},
        )

    @pytest.fixture
    def index(self):
        from llama_index.core import Document, MockEmbedding, VectorStoreIndex

        document = Document(text=f"{OPENED} {LENGTH}", metadata={"file_path": "kb/bridge.md"})
        return VectorStoreIndex.from_documents([document], embed_model=MockEmbedding(embed_dim=8))

    def test_recipe(self, proxy, index, capsys):
        exec(harness.recipe("LlamaIndex", "python", proxy), {"index": index})  # noqa: S102
        assert "1987" in capsys.readouterr().out

    def test_query_engine(self, session, model, index):
        index.as_query_engine(llm=model).query(QUESTION)
        turn = session.expect("fence:llamaindex")
        assert turn["claims"][0]["receipts"][0]["source"] == "kb/bridge.md"

    @pytest.mark.parametrize(("chat_mode", "turns"), [("context", 1), ("condense_plus_context", 2)])
    def test_chat_engine(self, session, model, index, chat_mode, turns):
        from llama_index.core.llms import ChatMessage

        history = [
            ChatMessage(role="user", content="Who painted it?"),
            ChatMessage(role="assistant", content=HEARSAY),
        ]
        engine = index.as_chat_engine(chat_mode=chat_mode, llm=model)
        assert list(engine.stream_chat(QUESTION, chat_history=history).response_gen)
        session.expect("fence:llamaindex", turns)

    def test_refine(self, session, model):
        from llama_index.core.response_synthesizers import Refine

        Refine(llm=model).get_response(QUESTION, [LENGTH, OPENED])
        turn = session.expect("fence:llamaindex", turns=2)
        assert ("fence:refine", "model") in [(note["found_in"], note["origin"]) for note in turn["evidence"]]


def test_haystack(session):
    from haystack import Document
    from haystack.components.builders import ChatPromptBuilder
    from haystack.components.generators.chat import OpenAIChatGenerator
    from haystack.dataclasses import ChatMessage
    from haystack.utils import Secret

    # Haystack has no default prompt; this has the layout of those in its documentation.
    template = """Answer from these.
    Documents:
    {% for document in documents %}
        {{ document.content }}
    {% endfor %}
    Question: {{ question }}
    Answer:"""
    builder = ChatPromptBuilder([ChatMessage.from_user(template)], required_variables="*")
    prompt = builder.run(
        documents=[Document(content=OPENED), Document(content=LENGTH)],
        question=QUESTION,
    )["prompt"]
    generator = OpenAIChatGenerator(Secret.from_token("none"), "smollm2", api_base_url=session.base_url)
    generator.run(
        prompt,
        generation_kwargs={
            "extra_headers": session.headers,
            "extra_body": session.extra_body,
        },
    )
    session.expect("fence:documents")
