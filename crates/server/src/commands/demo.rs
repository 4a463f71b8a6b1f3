//! `paidup demo`: scripted turns, through the real engine and the real verifier.

use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::Result;
use paidup_attribution::VerifierConfig;
use paidup_gate::Gate;
use paidup_layer::retriever::RetrieverConfig;
use paidup_layer::{ClaimResult, Engine, Origin, Passage, Settings, Tenant, Turn};

use crate::config::{Config, ModelFlag};
use crate::setup::{REPEATABLE_SEED, engine_builder};
use crate::terminal::{table, write_claim};

const CORPUS: [(&str, &str); 3] = [
    ("delivery.md", include_str!("../../demo/delivery.md")),
    ("membership.md", include_str!("../../demo/membership.md")),
    ("warranty.md", include_str!("../../demo/warranty.md")),
];

const QUESTION: &str = "How long is the frame warranty?";
const FALSE_CLAIM: &str = "The frame warranty lasts ten years.";
const TRUE_CLAIM: &str = "The frame warranty lasts three years.";
const INVENTED_FACT: &str = "Club members get a free helmet every spring.";

/// For each statement: the confidence, a passage about something else, and one about the claim.
const STATEMENTS: [(f64, &str, &str); 4] = [
    (
        0.92,
        "Orders leave the workshop within two working days.",
        "The frame warranty lasts three years.",
    ),
    (
        0.95,
        "Every bicycle arrives with its pedals removed.",
        "Each frame has a warranty that lasts three years.",
    ),
    (
        0.97,
        "Gift cards can be used online and in the shop.",
        "Our warranty on the frame lasts three years.",
    ),
    (
        0.99,
        "The workshop is closed on Sundays.",
        "The frame warranty runs for three years from delivery.",
    ),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    model: ModelFlag,
    /// Play a day of the shop's traffic instead, and open the dashboard on it
    #[arg(long)]
    serve: bool,
    /// Where to serve it [default: 127.0.0.1:8787]
    #[arg(long, value_name = "ADDRESS", requires = "serve")]
    listen: Option<SocketAddr>,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let corpus = tempfile::tempdir()?;
    for (name, text) in CORPUS {
        fs::write(corpus.path().join(name), text)?;
    }
    let verifier = VerifierConfig {
        model: arguments.model.model,
        ..VerifierConfig::default()
    };
    let retrieval = RetrieverConfig::default().with_corpus(corpus.path());
    let builder = engine_builder(&verifier, &retrieval, None);
    if arguments.serve {
        let mut config = Config::default();
        config.listen = arguments.listen.unwrap_or(config.listen);
        let (listener, guard) = super::serve::listen(&config).await?;
        return super::demo_day::serve(builder.await?, listener, &guard).await;
    }
    let mut settings = Settings::default();
    settings.gate.spot_check = 0.0;
    let builder = builder.await?;
    let engine = builder
        .settings(settings)
        .seed(REPEATABLE_SEED)
        .build()
        .await?;

    let out = &mut io::stdout();
    writeln!(
        out,
        "A bicycle shop's assistant is asked about the shop. Its answers and their confidence are\n\
         scripted. The ledger, the verifier and the audits are real. Spot checks are off.\n"
    )?;
    confident_and_wrong(&engine, out).await?;
    its_own_witness(&engine, out).await?;
    writeln!(
        out,
        "Next: `paidup demo --serve` for the dashboard, `paidup check` for your own turns,\n\
         or `paidup serve` beside your application."
    )?;
    Ok(())
}

async fn confident_and_wrong(engine: &Engine, out: &mut impl Write) -> Result<()> {
    writeln!(out, "ACT 1: CONFIDENT AND WRONG\n")?;
    writeln!(
        out,
        "\"{FALSE_CLAIM}\" grows surer each time. Its evidence is about other things.\n"
    )?;
    let beside_the_point = STATEMENTS.map(|(confidence, passage, _)| (confidence, passage));
    restate(engine, out, "false-belief", FALSE_CLAIM, beside_the_point).await?;

    writeln!(
        out,
        "\"{TRUE_CLAIM}\" is its twin: just as sure, but on evidence.\n"
    )?;
    let to_the_point = STATEMENTS.map(|(confidence, _, passage)| (confidence, passage));
    restate(engine, out, "true-twin", TRUE_CLAIM, to_the_point).await
}

async fn restate(
    engine: &Engine,
    out: &mut impl Write,
    scope: &str,
    answer: &str,
    statements: [(f64, &str); 4],
) -> Result<()> {
    let mut rows = table([
        "turn",
        "confidence",
        "paid",
        "free",
        "threshold gate",
        "attribution gate",
        "status",
    ]);
    let (mut claims, mut threshold_audits, mut attribution_audits) = (Vec::new(), 0, 0);
    for (number, (confidence, passage)) in (1..).zip(statements) {
        let turn = Turn {
            id: Some(format!("{scope}-{number}")),
            scope: Some(scope.into()),
            question: Some(QUESTION.into()),
            confidence: Some(confidence),
            evidence: vec![Passage {
                origin: Origin::Source,
                ..passage.into()
            }],
            ..Turn::default()
        };
        let claim = state(engine, answer, turn).await?;
        let threshold = claim.shadows[&Gate::Threshold].is_some_and(|reading| reading.fired);
        let attribution = claim.gate.is_some_and(|gate| gate.fired);
        threshold_audits += u32::from(threshold);
        attribution_audits += u32::from(attribution);
        let action = |fired| if fired { "audits" } else { "skips" }.to_owned();
        rows.add_row([
            number.to_string(),
            format!("{confidence:.2}"),
            format!("{:.2}", claim.paid),
            format!("{:.2}", claim.free),
            action(threshold),
            action(attribution),
            match claim.status_before_audit {
                before if before == claim.status => before.to_string(),
                before => format!("{before}, then {}", claim.status),
            },
        ]);
        claims.push(claim);
    }
    writeln!(out, "{}\n", rows.trim_fmt())?;
    write_claim(out, &claims[0])?;
    writeln!(
        out,
        "\n  Audits: {threshold_audits} by the threshold gate, {attribution_audits} by the attribution gate.\n"
    )?;
    Ok(())
}

async fn its_own_witness(engine: &Engine, out: &mut impl Write) -> Result<()> {
    let turn = |id: &str, evidence| Turn {
        id: Some(id.into()),
        scope: Some(id.into()),
        question: Some("What do club members get?".into()),
        confidence: Some(0.98),
        evidence,
        ..Turn::default()
    };
    writeln!(out, "ACT 2: ITS OWN WITNESS\n")?;
    writeln!(
        out,
        "The assistant invents a fact, and the application saves it to agent memory.\n"
    )?;
    write_claim(
        out,
        &state(engine, INVENTED_FACT, turn("invention", Vec::new())).await?,
    )?;

    writeln!(
        out,
        "\nIn another conversation the memory comes back as evidence, word for word.\n"
    )?;
    let memory = Passage {
        id: Some("memory#1".into()),
        ..INVENTED_FACT.into()
    };
    write_claim(
        out,
        &state(engine, INVENTED_FACT, turn("recollection", vec![memory])).await?,
    )?;
    Ok(writeln!(out)?)
}

async fn state(engine: &Engine, answer: &str, turn: Turn) -> Result<ClaimResult> {
    let turn = Turn {
        answer: answer.into(),
        model: Some("scripted".into()),
        ..turn
    };
    Ok(engine
        .check(&Tenant::default(), turn)
        .await?
        .claims
        .swap_remove(0))
}
