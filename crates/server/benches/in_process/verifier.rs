//! Whole turns and single pairs, on one thread.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use paidup_attribution::{Pair, Precision, VerifierConfig, load_verifier};
use paidup_layer::{Engine, Tenant, Turn, TurnResult, Verdict, Verifier, VerifyError, async_trait};
use serde_json::{Value, json};

type Pairs = Vec<(String, String)>;

/// Notes each pair that the engine asks about.
struct Noting {
    verifier: Arc<dyn Verifier>,
    pairs: Mutex<Pairs>,
}

#[async_trait]
impl Verifier for Noting {
    fn name(&self) -> &str {
        self.verifier.name()
    }

    async fn judge(&self, premise: &str, claim: &str) -> Result<Verdict, VerifyError> {
        let verdict = self.verifier.judge(premise, claim).await?;
        let mut pairs = self.pairs.lock().expect("no holder panics");
        pairs.push((premise.to_owned(), claim.to_owned()));
        Ok(verdict)
    }

    fn reads(&self, text: &str) -> bool {
        self.verifier.reads(text)
    }
}

pub(crate) async fn measure(turns: Vec<Turn>) -> Result<Value> {
    let noting = Arc::new(Noting {
        verifier: load(Precision::Int8).await?,
        pairs: Mutex::default(),
    });
    let engine = Engine::builder(noting.clone()).build().await?;
    let (results, cold) = check_all(&engine, &turns).await?;
    let pairs = noting.pairs.lock().expect("no holder panics").clone();
    let (_, warm) = check_all(&engine, &turns).await?;
    let as_read = pairs
        .iter()
        .map(|(premise, claim)| Pair::new(premise, claim));
    Ok(json!({
        "results": results,
        "cold_seconds": cold,
        "warm_seconds": warm,
        "pairs": Vec::from_iter(as_read),
        "int8": judge_all(&*noting.verifier, &pairs).await?,
        "f32": judge_all(&*load(Precision::F32).await?, &pairs).await?,
    }))
}

async fn load(precision: Precision) -> Result<Arc<dyn Verifier>> {
    let config = VerifierConfig {
        precision,
        threads: Some(1),
        ..VerifierConfig::default()
    };
    Ok(load_verifier(&config).await?)
}

/// Each is a new turn in a fresh scope.
async fn check_all(engine: &Engine, turns: &[Turn]) -> Result<(Vec<TurnResult>, f64)> {
    let (mut results, started) = (Vec::new(), Instant::now());
    for turn in turns {
        let mut turn = turn.clone();
        (turn.id, turn.scope) = (None, None);
        results.push(engine.check(&Tenant::default(), turn).await?);
    }
    Ok((results, started.elapsed().as_secs_f64()))
}

async fn judge_all(verifier: &dyn Verifier, pairs: &Pairs) -> Result<Value> {
    let (mut verdicts, started) = (Vec::new(), Instant::now());
    for (premise, claim) in pairs {
        let verdict = verifier.judge(premise, claim).await?;
        verdicts.push([verdict.supports, verdict.contradicts]);
    }
    Ok(json!({"seconds": started.elapsed().as_secs_f64(), "verdicts": verdicts}))
}
