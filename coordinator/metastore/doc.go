// Package metastore is the state that coordinators replicate with Raft: the
// catalog, the workers and where each task is.
//
// A [Store] is one replica, and is safe to share. Any replica can [Store.Propose]
// a command and [Store.Read] linearizably; followers ask the leader. Readers get a
// [State], which never changes and must not be changed.
//
// # The cluster version
//
// Nodes of different releases work together by keeping to the cluster version, which is part
// of the state. Every command is stamped with it. A new cluster starts at [Version]; an older
// one gets there by [Store.RaiseVersion], once all its nodes support that. Until then
// a command that the older nodes could not apply or run is refused, and afterwards those nodes
// cannot join.
//
// # Stored formats
//
// A log entry is a sluice.v1.Command and a snapshot is a sluice.v1.Metastore, both
// as Protobuf. A backup is a snapshot in gzip. Each carries the cluster version. A replica
// that meets one above [Version] stops without writing anything of its own.
package metastore
