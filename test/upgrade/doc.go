// Package upgrade tests a rolling upgrade from the previous release, on Apache Kafka and under load.
// Run it with make test-upgrade, which builds that release.
package upgrade
