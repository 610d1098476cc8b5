# shellcheck shell=bash
# Sourced by the other scripts.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=${SLUICE_DEPS:-$root/.deps}

die() { echo "$*" >&2; exit 1; }

# fetch_micromamba puts a pinned micromamba in $deps/micromamba. Its makers release the very
# binaries of its conda-forge packages, from which these checksums are taken.
fetch_micromamba() {
  local release=2.9.0-0 platform checksum download=$deps/micromamba/download
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 checksum=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3 ;;
    "Linux aarch64") platform=linux-aarch64 checksum=9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7 ;;
    *) echo "No micromamba is pinned for $(uname -sm)." >&2; return 1 ;;
  esac
  echo "Downloading micromamba $release" >&2
  mkdir -p "$deps/micromamba"
  curl -fsSL --connect-timeout 20 -o "$download" \
    "https://github.com/mamba-org/micromamba-releases/releases/download/$release/micromamba-$platform" || return
  if ! sha256sum --check --status <<<"$checksum  $download"; then
    rm "$download"
    echo "The download does not have the SHA-256 checksum $checksum." >&2
    return 1
  fi
  chmod +x "$download" && mv "$download" "$deps/micromamba/micromamba"
}

# conda_create PREFIX PACKAGE... installs conda-forge packages without root.
conda_create() {
  local prefix=$1 tool
  shift
  if ! tool=$(command -v micromamba || command -v mamba || command -v conda); then
    tool=$deps/micromamba/micromamba
    [ -x "$tool" ] || fetch_micromamba || die "Installing $* needs micromamba, mamba or conda on the PATH.
Install one and try again: on macOS, brew install micromamba; elsewhere, see
https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    export MAMBA_ROOT_PREFIX=$deps/micromamba
  fi
  echo "Installing $* into $prefix" >&2
  rm -rf "$prefix"
  "$tool" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
    { rm -rf "$prefix"; die "$(basename "$tool") could not install $* from conda-forge."; }
}

maven() {
  command -v mvn >/dev/null || die "This needs Java 17 or later and Maven: on Debian, apt-get install default-jdk-headless maven."
  mvn -B -q "$@" >&2
}

# maven_jars POM DIR [OPTION...] copies a pom's dependencies into DIR.
maven_jars() {
  maven -f "$1" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$2" "${@:3}"
}

# free_ports N prints N free loopback ports. They lie below those that throwaway_kafka and outgoing connections take.
free_ports() {
  python3 -c '
import random, socket, sys
def free(port):
    with socket.socket() as s:
        try:
            s.bind(("127.0.0.1", port))
            return True
        except OSError:
            return False
print(*list(filter(free, random.sample(range(10000, 20000), 100)))[:int(sys.argv[1])])' "$1"
}

# throwaway_kafka starts a broker on KAFKA_PORT, which it picks, and removes it when the script ends.
# SLUICE_TEST_PORTS=FIRST-LAST limits its choice.
throwaway_kafka() {
  KAFKA_DIR=$(mktemp -d)
  export KAFKA_DIR KAFKA_PORT
  trap '"$root/scripts/kafka" stop; rm -rf "$KAFKA_DIR"' EXIT
  # A broker whose port is taken fails to start, so another port is tried.
  local ports=${SLUICE_TEST_PORTS:-20000-29999}
  for _ in 1 2 3; do
    KAFKA_PORT=$((${ports%-*} + RANDOM % (${ports#*-} - ${ports%-*} - 4)))
    "$root/scripts/kafka" start && return
  done
  exit 1
}
