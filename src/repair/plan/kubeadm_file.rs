//! Writes the file that kubeadm takes with `--config`.

use serde_json::Value;

/// kubeadm reads v1beta4 from this minor version on.
const FIRST_WITH_V1BETA4: u32 = 31;

/// `version` is that of Kubernetes, such as `v1.34.3`. The two objects are what the documents have beside their kinds.
pub(super) fn text(version: &str, mut init: Value, mut cluster: Value) -> Option<String> {
    let minor: u32 = version.split('.').nth(1)?.parse().ok()?;
    let api_version = if minor < FIRST_WITH_V1BETA4 {
        "kubeadm.k8s.io/v1beta3"
    } else {
        "kubeadm.k8s.io/v1beta4"
    };
    cluster["kubernetesVersion"] = version.into();
    let mut texts = Vec::new();
    for (kind, document) in [
        ("InitConfiguration", &mut init),
        ("ClusterConfiguration", &mut cluster),
    ] {
        (document["apiVersion"], document["kind"]) = (api_version.into(), kind.into());
        texts.push(serde_saphyr::to_string(document).ok()?);
    }
    Some(texts.join("---\n"))
}
