//! The prefixes that providers give their keys, and what follows each.

/// What must follow a prefix. Lengths are the least that is taken, and lie below the real ones.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// So many letters and digits in a row.
    Unbroken(usize),
    /// So many letters, digits, `-` and `_`, which do not read as words.
    Dashed(usize),
    /// The same after a prefix that names have too, so they must be plainly random.
    Random(usize),
    /// So many hexadecimal digits in a row.
    Hex(usize),
    /// So many bytes of Base64, in either alphabet.
    Base64(usize),
    /// Exactly so many capitals and digits.
    Capitals(usize),
    /// So many capitals, digits and `-`, in five groups or more.
    Groups(usize),
    /// Parts joined by dots: at least so many parts, of so many bytes in all.
    Dotted(usize, usize),
    /// The sign is inside the token, with so many bytes before it and so many after.
    Infix(usize, usize),
    /// The rest of a URL whose last part is its password.
    Webhook,
    /// A credential that is no part of its prefix, as after `Bearer`.
    Credential,
}

use Shape::{
    Base64, Capitals, Credential, Dashed, Dotted, Groups, Hex, Infix, Random, Unbroken, Webhook,
};

/// Prefixes that share a shape are parted by `|`.
pub(super) const PREFIXES: &[(&str, Shape)] = &[
    // Models
    ("sk-", Dashed(20)), // Anthropic, OpenAI, OpenRouter, DeepSeek
    ("xai-|gsk_|pplx-|csk-", Unbroken(30)), // xAI, Groq, Perplexity, Cerebras
    ("hf_|api_org_|r8_", Unbroken(30)), // Hugging Face, Replicate
    ("nvapi-|tgp_v1_|pcsk_|tvly-|jina_", Random(24)), // NVIDIA, Together, Pinecone, Tavily, Jina
    ("lsv2_pt_|lsv2_sk_", Hex(30)), // LangSmith
    ("fw_|sk_|wandb_v1_", Random(22)), // Fireworks, ElevenLabs and others, Weights & Biases
    ("ABSK|bedrock-api-key-", Base64(80)),
    // Clouds and hosts
    ("AIza", Dashed(30)), // Google
    ("GOCSPX-", Dashed(20)),
    ("ya29.|1//0", Dotted(1, 30)),
    ("AKIA|ASIA|ABIA|ACCA", Capitals(16)),          // AWS
    ("7Q~|8Q~", Infix(3, 30)),                      // Microsoft Entra
    ("LTAI|AKID|AQVN", Random(16)),                 // Alibaba, Tencent, Yandex
    ("dop_v1_|doo_v1_|dor_v1_", Unbroken(40)),      // DigitalOcean
    ("HRKU-|fo1_|nfp_|rnd_|vcp_|vck_", Random(24)), // Heroku, Fly, Netlify, Render, Vercel
    ("fm1a_|fm1r_|fm2_", Base64(60)),               // Fly
    ("v1.0-", Random(100)),                         // Cloudflare
    ("cfut_|cfat_|cfk_", Random(36)),
    ("tskey-|dnkey-|tk-us-", Random(24)), // Tailscale, Defined Networking, Scalingo
    ("sha256~", Random(40)),              // OpenShift
    (".atlasv1.", Infix(14, 50)),         // Terraform
    ("pul-|dapi", Hex(32)),               // Pulumi, Databricks
    // Databases
    ("sbp_", Unbroken(30)), // Supabase
    ("sb_secret_", Dashed(20)),
    ("pscale_tkn_|pscale_pw_|pscale_oauth_", Dotted(1, 30)), // PlanetScale
    ("npg_|AVNS_", Random(12)),                              // Neon, Aiven
    ("napi_", Random(50)),
    // Code, packages and builds
    ("ghp_|gho_|ghu_|ghs_|ghr_", Unbroken(20)),
    ("github_pat_", Dashed(22)),
    ("glpat-|gldt-|glrt-|glptt-|glcbt-|glft-|glffct-|glimt-", Dotted(1, 20)),
    ("glagent-|gloas-|glsoat-|GR1348941", Dotted(1, 20)),
    ("ATATT3|ATCTT3|ATBB", Base64(28)), // Atlassian
    ("npm_|rubygems_|CLOJARS_", Unbroken(30)),
    ("pypi-", Dashed(50)),
    ("oy2", Random(43)), // NuGet
    ("dckr_pat_|dckr_oat_", Dashed(20)),
    ("AKCp|cmVmdGtu", Unbroken(50)),       // Artifactory
    ("CCIPAT_|bkua_|sgp_", Random(36)),    // CircleCI, Buildkite, Sourcegraph
    ("squ_|sqp_|sqa_", Hex(36)),           // Sonar
    ("PMAK-|pnu_|rdme_|ico-", Random(32)), // Postman, Prefect, ReadMe, Infracost
    ("API-", Capitals(26)),                // Octopus
    // Monitoring
    ("glc_|glsa_|eyJrIjoi|sntrys_|sntryu_", Base64(32)), // Grafana, Sentry
    ("NRAK-|NRII-|phx_", Random(24)),                    // New Relic, PostHog
    ("dt0c01.", Dotted(2, 60)),                          // Dynatrace
    // Messages
    ("xox|xapp-", Dashed(20)), // Slack
    ("hooks.slack.com/services/|hooks.slack.com/workflows/|hooks.slack.com/triggers/", Webhook),
    ("discord.com/api/webhooks/|discordapp.com/api/webhooks/", Webhook),
    ("webhook.office.com/webhookb2/|hooks.zapier.com/hooks/catch/", Webhook),
    (":AA", Infix(8, 32)),                                          // Telegram
    ("SG.", Dotted(2, 40)),                                         // SendGrid
    ("key-|xkeysib-|xsmtpsib-", Hex(32)),                           // Mailgun, Brevo
    ("-us1|-us2|-us3|-us4|-us5|-us6|-us7|-us8|-us9", Infix(32, 0)), // Mailchimp
    ("re_", Random(30)),                                            // Resend
    ("EAAM|EAAC|EAAG|EAAB", Random(90)),                            // Meta
    // Payments and shops
    ("sk_live_|sk_test_|sk_prod_|rk_live_|rk_test_|rk_prod_", Unbroken(16)), // Stripe
    ("whsec_", Base64(20)),
    ("shpat_|shpca_|shppa_|shpss_", Unbroken(30)), // Shopify
    ("sq0atp-|sq0csp-|FLWSECK-|FLWSECK_TEST-", Dashed(20)), // Square, Flutterwave
    ("EZAK|EZTK|shippo_live_|shippo_test_", Unbroken(40)), // EasyPost, Shippo
    ("duffel_live_|duffel_test_|access-production-|access-sandbox-", Dashed(36)), // Duffel, Plaid
    // Work
    ("lin_api_|ntn_", Unbroken(30)), // Linear, Notion
    ("secret_", Random(43)),
    ("figd_|CFPAT-|tfp_|fio-u-|p8e-", Random(30)), // Figma, Contentful, Typeform, Frame.io, Adobe
    ("pat-na1-|pat-eu1-|apify_api_", Dashed(30)),  // HubSpot, Apify
    // Vaults
    ("hvs.|hvb.|hvr.", Dotted(1, 24)),
    ("dp.pt.|dp.st.|dp.ct.|dp.sa.", Dotted(1, 40)), // Doppler
    ("ops_eyJ", Base64(100)),                       // 1Password
    ("A3-", Groups(32)),
    ("AGE-SECRET-KEY-", Unbroken(40)),
    ("AGE-SECRET-KEY-PQ-", Unbroken(40)),
    ("kwk_", Unbroken(40)), // Keepwell
    // Standards
    ("eyJ", Dotted(3, 30)), // JWT: `{"` in Base64
    ("LS0tLS1CRUdJTiBSU0EgUFJJVkFURS|LS0tLS1CRUdJTiBQUklWQVRFIEtFWS", Base64(40)), // PEM in Base64
    ("LS0tLS1CRUdJTiBFQyBQUklWQVRF|LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEU", Base64(40)),
    ("Bearer |&sig=|?sig=|X-Amz-Signature=|X-Goog-Signature=", Credential),
];
