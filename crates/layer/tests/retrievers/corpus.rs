use std::fs;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use paidup_layer::retriever::{OpenOptions, Progress, RetrieverConfig};
use paidup_layer::{Origin, Passage, Retriever};
use tempfile::{TempDir, tempdir};

use crate::support::{assert_fails, ids, open, query};

const TERMS: &str =
    "# Kettle\n\n## Warranty\n\nIt lasts two years.\n\n## Shipping\n\nWe ship from the café.\n";

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// In one step, so that no reload sees the file empty.
fn replace(folder: &TempDir, name: &str, text: &str) {
    let draft = folder.path().join(".draft");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, folder.path().join(name)).unwrap();
}

async fn corpus(path: &Path) -> Result<Arc<dyn Retriever>, String> {
    open(&format!(
        "corpus = {{ path = '{}', reload = '10ms' }}",
        path.display()
    ))
    .await
}

async fn search(corpus: &Arc<dyn Retriever>, text: &str) -> Vec<Passage> {
    corpus.retrieve(&query(text, 5, &[])).await.unwrap()
}

/// Waits until a search for `text` finds exactly `expected`.
async fn until_found(corpus: &Arc<dyn Retriever>, text: &str, expected: &[&str]) {
    let found = async {
        while ids(&search(corpus, text).await) != expected {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let in_time = tokio::time::timeout(Duration::from_secs(60), found).await;
    assert!(in_time.is_ok(), "{text} never found {expected:?}");
}

#[tokio::test]
async fn a_folder_gives_titled_passages_of_origin_source() {
    let files = folder(&[
        ("legal/terms.MD", TERMS.as_bytes()),
        ("notes.txt", b"Descale the kettle monthly."),
        ("faq.jsonl", br#"{"id": 7, "text": "Kettles come in red."}"#),
        (".git/warranty.md", b"The kettle warranty lasts five years."),
        ("kettle.png", b"\x89PNG\0"),
    ]);
    let corpus = corpus(files.path()).await.unwrap();
    let found = search(&corpus, "The kettle's warranty lasts five years.").await;
    let expected = Passage {
        id: Some("legal/terms.MD#warranty".into()),
        title: Some("Kettle > Warranty".into()),
        source: Some("legal/terms.MD".into()),
        origin: Origin::Source,
        ..Passage::from("It lasts two years.")
    };
    assert_eq!(found[0], expected);
    let mut all = ids(&found);
    all.sort_unstable();
    let shipping = "legal/terms.MD#shipping";
    assert_eq!(
        all,
        [
            "faq.jsonl#7",
            shipping,
            "legal/terms.MD#warranty",
            "notes.txt"
        ]
    );

    let deeper = query(
        "The kettle's warranty lasts five years.",
        2,
        &ids(&found)[..1],
    );
    assert_eq!(corpus.retrieve(&deeper).await.unwrap(), found[1..3]);
    assert!(!corpus.depends_on_scope());
}

#[tokio::test]
async fn a_query_is_only_words() {
    let files = folder(&[("terms.md", TERMS.as_bytes())]);
    let corpus = corpus(files.path()).await.unwrap();
    let operators = search(&corpus, "-warranty AND title:(\"* [").await;
    assert_eq!(ids(&operators), ["terms.md#warranty"]);
    for cafe in ["CAFÉS", "cafe", "cafe\u{301}s"] {
        assert_eq!(ids(&search(&corpus, cafe).await), ["terms.md#shipping"]);
    }
    for nothing in ["", "the of", "zebra"] {
        assert_eq!(search(&corpus, nothing).await, []);
    }
    for (top_k, count) in [(0, 0), (usize::MAX, 2)] {
        let found = corpus.retrieve(&query("kettle", top_k, &[])).await;
        assert_eq!(found.unwrap().len(), count);
    }
}

#[tokio::test]
async fn a_page_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", TERMS.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut results = Vec::new();
    for bytes in [TERMS.as_bytes(), windows.as_bytes(), &utf16] {
        let files = folder(&[("terms.md", bytes)]);
        results.push(search(&corpus(files.path()).await.unwrap(), "kettle").await);
    }
    assert_eq!(results[0].len(), 2);
    assert!(results.iter().all(|result| *result == results[0]));
}

#[tokio::test]
async fn records_keep_their_ids_and_never_share_one() {
    let records = br#"{"id": "a", "title": "Kettle", "text": "It is red.", "source": "shop"}
        {"id": "a", "title": "Kettle", "text": "It is very loud."}"#;
    let files = folder(&[("records.json", records)]);
    let corpus = corpus(&files.path().join("records.json")).await.unwrap();
    let found = search(&corpus, "kettle").await;
    assert_eq!(ids(&found), ["a", "a:2"]);
    let sources: Vec<_> = found.iter().map(|it| it.source.as_deref()).collect();
    assert_eq!(sources, [Some("shop"), Some("a")]);
}

#[tokio::test]
async fn a_corpus_that_cannot_be_read_names_the_cause() {
    let cases: [(&str, &[u8], &str); 4] = [
        (
            "a.jsonl",
            b"{\"text\": \"a\"}\n{\"body\": 1}",
            "a.jsonl:2: missing field `text`",
        ),
        ("a.txt", b"caf\xe9", "a.txt: this is not UTF-8"),
        ("a.pdf", b"%PDF", "has no text to search, in .md"),
        ("a.md", b"\n", "has no text to search"),
    ];
    for (name, bytes, cause) in cases {
        assert_fails(corpus(folder(&[(name, bytes)]).path()).await, cause);
    }
    assert_fails(corpus(Path::new("no/such")).await, "cannot read no/such");
}

#[tokio::test]
async fn edits_additions_and_deletions_are_picked_up() {
    let files = folder(&[("terms.md", TERMS.as_bytes()), ("old.txt", b"Zebra.")]);
    let write = |name, text: &str| replace(&files, name, text);
    let corpus = corpus(files.path()).await.unwrap();
    let first_revision = corpus.revision();

    let edited = TERMS.replace("two", "three");
    write(
        "terms.md",
        &edited.replace("## W", "## New\n\nText.\n\n## W"),
    );
    until_found(&corpus, "three", &["terms.md#warranty"]).await;
    assert_eq!(search(&corpus, "two").await, []);

    write("new.txt", "Zebra.");
    fs::remove_file(files.path().join("old.txt")).unwrap();
    until_found(&corpus, "zebra", &["new.txt"]).await;
    assert_ne!(corpus.revision(), first_revision);
}

#[tokio::test]
async fn a_broken_edit_keeps_the_last_good_version_and_blocks_no_other() {
    let files = folder(&[("a.jsonl", br#"{"id": "old", "text": "Zebra."}"#)]);
    let write = |name, text: &str| replace(&files, name, text);
    let corpus = corpus(files.path()).await.unwrap();

    write(
        "a.jsonl",
        "{\"id\": \"new\", \"text\": \"Zebra.\"}\n{\"id\"",
    );
    write("b.txt", "Okapi.");
    until_found(&corpus, "okapi", &["b.txt"]).await;
    assert_eq!(ids(&search(&corpus, "zebra").await), ["a.jsonl#old"]);

    write("a.jsonl", "{\"id\": \"new\", \"text\": \"Zebra.\"}\n");
    until_found(&corpus, "zebra", &["a.jsonl#new"]).await;
}

#[tokio::test]
async fn a_stored_index_is_reused_updated_and_repaired() {
    let files = folder(&[("terms.md", TERMS.as_bytes()), ("notes.txt", b"Zebra.")]);
    let index = tempdir().unwrap();
    let start = async || {
        let (sender, reports) = mpsc::channel::<Progress>();
        let options = OpenOptions {
            index_dir: Some(index.path().into()),
            progress: Some(Box::new(move |report| sender.send(report).unwrap())),
            ..OpenOptions::default()
        };
        let config = RetrieverConfig::default().with_corpus(files.path());
        let corpus = config.open(options).await.unwrap().unwrap();
        assert_eq!(search(&corpus, "kettle").await.len(), 2);
        let last = reports.try_iter().last();
        assert!(last.is_none_or(|it| it.done_bytes == it.total_bytes));
        (corpus.revision(), last.map(|it| it.total_bytes as usize))
    };
    let (revision, indexed) = start().await;
    assert_eq!(indexed, Some(TERMS.len() + 6));
    assert_eq!(start().await, (revision, None));
    assert_eq!(corpus(files.path()).await.unwrap().revision(), revision);

    fs::write(index.path().join("corpus-1/meta.json"), "damaged").unwrap();
    assert_eq!(start().await, (revision, indexed));

    fs::write(files.path().join("notes.txt"), "Okapi.").unwrap();
    let (changed, indexed) = start().await;
    assert_ne!(changed, revision);
    assert_eq!(indexed, Some(6));
}
