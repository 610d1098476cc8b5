// Package brokers tests Sluice's processes on several Apache Kafka brokers, one of which is sick.
//
// Run it with make test-kafka. SLUICE_TEST_BINARY names a build of Sluice to test in place of this one.
package brokers
