# shellcheck shell=bash
# Signs a serving certificate again with other SANs. `kubeadm certs renew` keeps the old SANs, and `kubeadm init phase
# certs` drops those that its configuration lacks, so openssl does it: the key, the subject and every other SAN stay.

# locate_certificate apiserver|etcd-server|etcd-peer: sets CERT, KEY and CA from the manifest that uses them.
locate_certificate() {
  case $1 in
    apiserver)
      CERT=$(flag kube-apiserver tls-cert-file) KEY=$(flag kube-apiserver tls-private-key-file)
      CA=${CERT%/*}/ca.crt
      ;;
    etcd-server) CERT=$(flag etcd cert-file) KEY=$(flag etcd key-file) CA=$(flag etcd trusted-ca-file) ;;
    etcd-peer) CERT=$(flag etcd peer-cert-file) KEY=$(flag etcd peer-key-file) CA=$(flag etcd peer-trusted-ca-file) ;;
  esac
  [[ $CERT == /* && $KEY == /* ]] || fail "the manifests do not say where the $1 certificate is"
}

# One SAN a line, as TYPE:VALUE.
list_sans() {
  openssl x509 -in "$1" -noout -text | sed -n '/X509v3 Subject Alternative Name/{n;p;}' | tr , '\n' |
    sed -E 's/^ +//; s/^IP Address:/IP:/'
}

require_ca() {
  local name
  require_tools openssl
  for name; do
    locate_certificate "$name"
    [[ -f $CA && -f ${CA%.crt}.key ]] ||
      fail "${CA%.crt}.key is missing. With an external CA, have it sign the certificates; kdoctor plan prints the steps"
    [[ $(openssl x509 -in "$CA" -noout -pubkey) == "$(openssl pkey -in "${CA%.crt}.key" -passin pass: -pubout)" ]] ||
      fail "${CA%.crt}.key is not the key of $CA"
    if [[ -f $CERT && -f $KEY ]]; then
      [[ $(openssl x509 -in "$CERT" -noout -issuer_hash) == "$(openssl x509 -in "$CA" -noout -subject_hash)" ]] ||
        fail "$CERT was not issued by $CA"
      ! list_sans "$CERT" | grep -vE '^(DNS|IP|URI|email):[][A-Za-z0-9*_.:/@=+-]+$' >&2 ||
        fail "$CERT has a SAN that this script cannot copy"
    else
      require_tools kubeadm
    fi
  done
}

# A half-done repair may have deleted a pair. kubeadm makes one with the default SANs, from a throwaway configuration.
create_certificate() {
  local name=$1 address=$2 version api=v1beta4 file
  version=$(kubeadm version -o short)
  (($(cut -d . -f 2 <<<"$version") >= 31)) || api=v1beta3
  [[ $NODE =~ ^[a-z0-9.-]+$ ]] || fail "$NODE is not a node name"
  rm -rf "$SCRATCH/pki"
  mkdir -p "$SCRATCH/pki/etcd"
  file=$SCRATCH/pki/${name/#etcd-/etcd/}
  cp "$CA" "${CA%.crt}.key" "${file%/*}/"
  cat >"$SCRATCH/kubeadm.yaml" <<END
apiVersion: kubeadm.k8s.io/$api
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "$address"}
nodeRegistration: {name: "$NODE"}
---
apiVersion: kubeadm.k8s.io/$api
kind: ClusterConfiguration
kubernetesVersion: $version
certificatesDir: $SCRATCH/pki
networking: {serviceSubnet: "$(flag kube-apiserver service-cluster-ip-range)"}
END
  kubeadm init phase certs "$name" --config "$SCRATCH/kubeadm.yaml" >/dev/null
  # The old half goes first, so that an interruption leaves a missing pair and never a mismatched one.
  [[ ! -f $CERT ]] || { keep_original "$CERT" && rm "$CERT"; }
  replace_file "$file.key" "$KEY"
  replace_file "$file.crt" "$CERT"
  say "$CERT was missing, and with it any extra SANs that it had"
}

# One spelling for each SAN, sorted.
normal_sans() {
  local san
  while IFS= read -r san; do
    if [[ $san == IP:* ]]; then echo "IP:$(canonical <<<"${san#IP:}")"; else printf '%s\n' "$san"; fi
  done | sort -u
}

# reissue_certificate NAME HOST... OLD=NEW...: the certificate is to name each HOST, the node's own address first.
# The moves apply only while it lacks one of them, so that a second run does not undo a swap.
reissue_certificate() {
  local name=$1 word moves=() needed=() present wanted
  shift
  for word; do
    if [[ $word == *=* ]]; then
      moves+=("$word")
    elif [[ $word == *:* || $word =~ ^[0-9.]+$ ]]; then
      needed+=("IP:$word")
    else
      needed+=("DNS:$word")
    fi
  done
  locate_certificate "$name"
  [[ -f $CERT && -f $KEY ]] || create_certificate "$name" "$1"
  watch_file "$CERT"

  present=$(list_sans "$CERT" | normal_sans)
  if [[ $(printf '%s\n' "$present" "${needed[@]}" | normal_sans) == "$present" ]]; then
    say "$CERT already names ${needed[*]}"
    return
  fi
  wanted=$({ moved_text "${moves[@]}" <<<"$present" && printf '%s\n' "${needed[@]}"; } | normal_sans)
  sign_again "$name" "$wanted" >"$SCRATCH/certificate"
  replace_file "$SCRATCH/certificate" "$CERT"
}

# sign_again NAME SANS: prints $CERT with these SANs, valid for a year or for as long as it was, and its chain.
sign_again() {
  local usages=serverAuth expiry days
  [[ $1 == apiserver ]] || usages=serverAuth,clientAuth
  expiry=$(openssl x509 -in "$CERT" -noout -enddate)
  days=$((($(date -d "${expiry#*=}" +%s) - $(date +%s)) / 86400))
  cat >"$SCRATCH/extensions" <<END
keyUsage=critical,digitalSignature,keyEncipherment
extendedKeyUsage=$usages
basicConstraints=critical,CA:FALSE
authorityKeyIdentifier=keyid
subjectAltName=$(paste -sd , <<<"$2")
END
  openssl x509 -in "$CERT" -x509toreq -signkey "$KEY" -out "$SCRATCH/request" 2>"$SCRATCH/openssl.log" >&2 ||
    fail "openssl could not read $CERT and its key: $(<"$SCRATCH/openssl.log")"
  openssl x509 -req -in "$SCRATCH/request" -CA "$CA" -CAkey "${CA%.crt}.key" -sha256 \
    -days "$((days > 365 ? days : 365))" -set_serial "0x$(openssl rand -hex 8)" -extfile "$SCRATCH/extensions" \
    2>"$SCRATCH/openssl.log" || fail "openssl could not sign $CERT: $(<"$SCRATCH/openssl.log")"
  sed '1,/-----END CERTIFICATE-----/d' "$CERT"
}
