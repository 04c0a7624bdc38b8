# shellcheck shell=bash
# Finds and replaces whole IP addresses in text. IPv6 addresses are compared by value, so any spelling matches.

# shellcheck disable=SC2016
ADDRESS_PROGRAM='
function is_ipv4(text) {
  return text ~ /^[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$/
}

# One spelling for each address: IPv4 as it is, IPv6 as eight groups. Empty for anything else.
function canonical(text,    halves, left, right, group, count, i, out) {
  if (is_ipv4(text)) return text
  text = tolower(text)
  if (match(text, /:[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$/)) {
    split(substr(text, RSTART + 1), group, ".")
    text = substr(text, 1, RSTART) sprintf("%x:%x", group[1] * 256 + group[2], group[3] * 256 + group[4])
  }
  if (split(text, halves, "::") == 2) {
    count = split(halves[1], left, ":") + split(halves[2], right, ":")
    text = halves[1]
    for (i = count; i < 8; i++) text = text (text == "" ? "" : ":") "0"
    if (halves[2] != "") text = text ":" halves[2]
  }
  if (split(text, group, ":") != 8) return ""
  for (i = 1; i <= 8; i++) {
    if (group[i] !~ /^[0-9a-f]+$/ || length(group[i]) > 4) return ""
    while (group[i] ~ /^0./) group[i] = substr(group[i], 2)
    out = out (i > 1 ? ":" : "") group[i]
  }
  return out
}

# Replaces each match of pattern that is a whole address and has moved.
function replace(line, pattern,    out, token, after, key) {
  while (match(line, pattern)) {
    out = out substr(line, 1, RSTART - 1)
    token = substr(line, RSTART, RLENGTH)
    line = substr(line, RSTART + RLENGTH)
    # In "node:fd00::2" the match starts inside the label.
    if (index(token, ":") && (out ~ /[A-Za-z0-9]$/ || token ~ /^:[^:]/)) {
      out = out substr(token, 1, index(token, ":"))
      token = substr(token, index(token, ":") + 1)
    }
    while (token ~ /\.$/ || token ~ /[^:]:$/) {
      line = substr(token, length(token)) line
      token = substr(token, 1, length(token) - 1)
      after++
    }
    key = canonical(token)
    if (key in moved && out !~ /[A-Za-z0-9.]$/ && line !~ /^\.?[A-Za-z0-9]/) token = moved[key]
    out = out token substr(line, 1, after)
    line = substr(line, after + 1)
    after = 0
  }
  return out line
}

# "cp1" is also found in "cp1.example.com".
function has_word(line, word,    words, count, i) {
  count = split(tolower(line), words, /[ \t\r]+/)
  for (i = 1; i <= count; i++) if (index(words[i] ".", tolower(word) ".") == 1) return 1
  return 0
}

BEGIN {
  count = split(ENVIRON["MOVES"], moves, " ")
  for (i = 1; i <= count; i++) {
    split(moves[i], pair, "=")
    moved[canonical(pair[1])] = pair[2]
  }
  delete moved[""]
}

mode == "canonical" { print (canonical($0) == "" ? $0 : canonical($0)); next }

{
  # An issuer is a label inside every token, and an image is already on the node under its old name.
  keep = issuer_follows || /service-account-issuer|api-audiences|^[ -]*image:/
  issuer_follows = /name: *.?(service-account-issuer|api-audiences)/ && !/value:/
  if (ENVIRON["ONLY_WITH"] != "" && !has_word($0, ENVIRON["ONLY_WITH"])) keep = 1
  line = $0
  if (!keep) line = replace(replace(line, "[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*"), "[0-9]+[.][0-9]+[.][0-9]+[.][0-9]+")
  if (line != $0) changed = 1
  print line
}

END { if (mode == "move" && !changed) exit 10 }
'

# canonical: each line of the input in one spelling if it is an address, else as it is.
canonical() { awk -v mode=canonical "$ADDRESS_PROGRAM"; }

# move_addresses OLD=NEW...: filters text, applying all moves at once. Returns 10 if nothing matched.
# With ONLY_WITH set, only lines that hold that word change.
move_addresses() { MOVES="$*" ONLY_WITH=${ONLY_WITH:-} awk -v mode=move "$ADDRESS_PROGRAM"; }

# moved_text OLD=NEW...: the same, where no match is no error.
moved_text() { move_addresses "$@" || (($? == 10)); }
