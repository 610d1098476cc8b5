# Sourced by the other scripts.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=${SLUICE_DEPS:-$root/.deps}

die() { echo "$*" >&2; exit 1; }

# conda_create PREFIX PACKAGE... installs conda-forge packages without root.
conda_create() {
  local prefix=$1 tool
  shift
  tool=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "Installing $* needs micromamba, mamba or conda. See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  "$tool" create -q -y -p "$prefix" --override-channels -c conda-forge "$@"
}

maven() {
  command -v mvn >/dev/null || die "This needs Java 17 or later and Maven: on Debian, apt-get install default-jdk-headless maven."
  mvn -B -q "$@" >&2
}

# throwaway_kafka starts a broker on KAFKA_PORT, which it picks, and removes it when the script ends.
throwaway_kafka() {
  KAFKA_DIR=$(mktemp -d)
  export KAFKA_DIR KAFKA_PORT
  trap '"$root/scripts/kafka" stop; rm -rf "$KAFKA_DIR"' EXIT
  # A broker whose port is taken fails to start, so another port is tried.
  for _ in 1 2 3; do
    KAFKA_PORT=$((20000 + RANDOM % 5000 * 2))
    "$root/scripts/kafka" start && return
  done
  exit 1
}
