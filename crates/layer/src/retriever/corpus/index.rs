use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use tantivy::collector::TopDocs;
use tantivy::directory::MmapDirectory;
use tantivy::query::BooleanQuery;
use tantivy::schema::{
    Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, SimpleTokenizer, Stemmer,
    StopWordFilter, TextAnalyzer,
};
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, TantivyError, Term, doc};
use unicode_normalization::UnicodeNormalization;

use super::chunk::Chunk;
use crate::retriever::Query;
use crate::{Origin, Passage};

/// The index's own subfolder. Count it up when the schema, the analysis or the chunking changes.
const FORMAT: &str = "corpus-1";
const ANALYZER: &str = "english";
const WRITER_MEMORY_BYTES: usize = 64 << 20;
const MAX_QUERY_TERMS: usize = 128;
const MAX_WORD_BYTES: usize = 64;

/// For each indexed file, a digest of its name and content. It is committed with the index.
pub(super) type Manifest = BTreeMap<String, String>;

#[derive(Clone, Copy)]
struct Fields {
    /// The file's digest, by which its chunks are removed.
    version: Field,
    /// Title and text as one, so that a claim's subject may be in either.
    words: Field,
    id: Field,
    title: Field,
    source: Field,
    text: Field,
}

pub(super) struct Index {
    index: tantivy::Index,
    reader: IndexReader,
    fields: Fields,
    revision: AtomicU64,
}

impl Index {
    /// A stored index that is damaged is rebuilt, since the files are the truth.
    pub(super) fn open(dir: Option<&Path>) -> Result<Self, String> {
        let Some(dir) = dir.map(|dir| dir.join(FORMAT)) else {
            return Self::open_in(None).map_err(|error| error.to_string());
        };
        let reopened = Self::open_in(Some(&dir)).or_else(|error| {
            if !dir.is_dir() {
                return Err(error);
            }
            tracing::warn!(%error, "rebuilding the corpus index");
            fs::remove_dir_all(&dir)?;
            Self::open_in(Some(&dir))
        });
        reopened.map_err(|error| format!("cannot keep an index in {}: {error}", dir.display()))
    }

    fn open_in(dir: Option<&Path>) -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        let words = TextFieldIndexing::default()
            .set_tokenizer(ANALYZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let words = TextOptions::default().set_indexing_options(words);
        let fields = Fields {
            version: schema.add_text_field("version", STRING),
            words: schema.add_text_field("words", words),
            id: schema.add_text_field("id", STORED),
            title: schema.add_text_field("title", STORED),
            source: schema.add_text_field("source", STORED),
            text: schema.add_text_field("text", STORED),
        };
        let index = match dir {
            Some(dir) => {
                let mut private = fs::DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
                private.recursive(true).create(dir)?;
                tantivy::Index::open_or_create(MmapDirectory::open(dir)?, schema.build())?
            }
            None => tantivy::Index::create_in_ram(schema.build()),
        };
        index.tokenizers().register(ANALYZER, analyzer());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual);
        let opened = Self {
            reader: reader.try_into()?,
            index,
            fields,
            revision: AtomicU64::new(0),
        };
        opened.publish(&opened.manifest()?)?;
        Ok(opened)
    }

    pub(super) fn manifest(&self) -> tantivy::Result<Manifest> {
        match self.index.load_metas()?.payload {
            Some(json) => Ok(serde_json::from_str(&json)?),
            None => Ok(Manifest::new()),
        }
    }

    /// Shows the last commit to searches, and only then changes the revision.
    fn publish(&self, manifest: &Manifest) -> tantivy::Result<()> {
        self.reader.reload()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(FORMAT.as_bytes());
        for version in manifest.values() {
            hasher.update(version.as_bytes());
        }
        let mut revision = [0; 8];
        hasher.finalize_xof().fill(&mut revision);
        let revision = u64::from_le_bytes(revision);
        self.revision.store(revision, Ordering::Release);
        Ok(())
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.reader.searcher().num_docs() == 0
    }

    /// One thread, so that ties rank the same on every run.
    pub(super) fn edit(&self) -> tantivy::Result<Edit<'_>> {
        Ok(Edit {
            writer: self.index.writer_with_num_threads(1, WRITER_MEMORY_BYTES)?,
            index: self,
        })
    }

    /// The query is only ever words: no character in a claim is an operator.
    pub(super) fn search(&self, query: &Query) -> tantivy::Result<Vec<Passage>> {
        let text: String = query.query.nfkc().collect();
        let mut terms = BTreeSet::new();
        let mut analyzer = self.index.tokenizer_for_field(self.fields.words)?;
        let mut tokens = analyzer.token_stream(&text);
        while terms.len() < MAX_QUERY_TERMS && tokens.advance() {
            let word = &tokens.token().text;
            terms.insert(Term::from_field_text(self.fields.words, word));
        }
        let searcher = self.reader.searcher();
        let wanted = query.top_k.saturating_add(query.exclude.len());
        let wanted = wanted.min(searcher.num_docs() as usize);
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let any_word = BooleanQuery::new_multiterms_query(terms.into_iter().collect());
        let best = TopDocs::with_limit(wanted).order_by_score();
        let excluded: BTreeSet<_> = query.exclude.iter().collect();
        let mut passages = Vec::new();
        for (_, address) in searcher.search(&any_word, &best)? {
            if passages.len() == query.top_k {
                break;
            }
            let passage = self.passage(&searcher.doc(address)?);
            if !passage.id.as_ref().is_some_and(|id| excluded.contains(id)) {
                passages.push(passage);
            }
        }
        Ok(passages)
    }

    fn passage(&self, document: &TantivyDocument) -> Passage {
        let stored = |field| {
            let text = document.get_first(field)?.as_str()?;
            (!text.is_empty()).then(|| text.to_owned())
        };
        Passage {
            text: stored(self.fields.text).unwrap_or_default(),
            id: stored(self.fields.id),
            title: stored(self.fields.title),
            source: stored(self.fields.source),
            origin: Origin::Source,
            ..Passage::default()
        }
    }
}

/// Changes that searches see all at once, or never if this is dropped.
pub(super) struct Edit<'a> {
    index: &'a Index,
    writer: IndexWriter,
}

impl Edit<'_> {
    pub(super) fn add(&self, version: &str, chunk: Chunk) -> tantivy::Result<()> {
        let fields = self.index.fields;
        let words: String = [&*chunk.title, &chunk.text].join("\n").nfkc().collect();
        self.writer.add_document(doc!(
            fields.version => version,
            fields.words => words,
            fields.id => chunk.id,
            fields.title => chunk.title,
            fields.source => chunk.source,
            fields.text => chunk.text,
        ))?;
        Ok(())
    }

    pub(super) fn remove(&self, version: &str) {
        let term = Term::from_field_text(self.index.fields.version, version);
        self.writer.delete_term(term);
    }

    pub(super) fn commit(mut self, manifest: &Manifest) -> Result<(), TantivyError> {
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(manifest)?);
        commit.commit()?;
        self.writer.wait_merging_threads()?;
        self.index.publish(manifest)
    }
}

fn analyzer() -> TextAnalyzer {
    let stop_words =
        StopWordFilter::new(Language::English).expect("tantivy has English stop words");
    TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(MAX_WORD_BYTES))
        .filter(LowerCaser)
        .filter(AsciiFoldingFilter)
        .filter(stop_words)
        .filter(Stemmer::new(Language::English))
        .build()
}
