// Package metastore is the state that coordinators replicate with Raft: the
// catalog, the workers and where each task is.
//
// A [Store] is one replica, and is safe to share. Any replica can [Store.Propose]
// a command and [Store.Read] linearizably; followers ask the leader. Readers get a
// [State], which never changes and must not be changed.
//
// # Stored formats
//
// A log entry is a sluice.v1.Command and a snapshot is a sluice.v1.Metastore, both
// as Protobuf. A backup is a snapshot in gzip. Each carries [Version]. A replica
// that meets a newer one stops without writing anything of its own.
package metastore

// Version is the version of the commands, snapshots and backups that this build writes.
const Version = 1
