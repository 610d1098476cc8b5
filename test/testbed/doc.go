// Package testbed runs Sluice's processes on an Apache Kafka of scripts/kafka, with links between
// them that can be cut or delayed. The chaos, upgrade and differential tests share it.
//
// Call [StartBroker] from the root of the repository, then [StartCluster] and [Cluster.AddWorker].
// It listens only on loopback, and signals only the processes that it has started.
package testbed
