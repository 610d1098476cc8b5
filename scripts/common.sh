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

# maven_jars POM DIR copies a pom's dependencies into DIR.
maven_jars() {
  mvn -B -q -f "$1" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$2" >&2
}
