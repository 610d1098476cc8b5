// Package rebuild decides the steps by which a query's next version takes the place of the running one.
// It asks only where topics end. The leader commits each step to Raft, and a new leader goes on from there.
//
// The next version is a query with its own uid, state and shuffles. It is muted: it writes neither the
// sink nor dead letters. The leader learns how far a version has got by giving it a pb.Mark, which every
// task reports once it has committed all that follows from the input before it.
//
// # A table
//
//	BUILDING   Each mark is where the sources end. Meanwhile the version notes by key what it would have
//	           written and what the topic holds (worker/task/heldrows.go). It is ready once a mark takes little time.
//	STOPPING   The old version's tasks are released, or their workers fenced, as for a dropped query.
//	FINISHING  One more mark, taken since, puts the new version at or past all that the old one counted.
//	the switch One catalog change drops the old version, unmutes the new one and redefines the table.
//
// The new version then writes its updates at once, and the differences between them.
//
// # A stream
//
// A stream's records cannot be corrected, so both versions are brought to the same cut of the streams that they read.
// What a version writes up to a cut does not depend on the order in which it took the records before it.
//
//	BUILDING   Each mark is a limit that the old version has passed, so the new one is never ahead of it.
//	HOLDING    The old version stands still and reports how far it has read.
//	DRAINING   The cut is where the streams end now, which is as if their producers had paused. If the old
//	           version is paused or at a bad record, it is where that stands. It finishes all before the cut, shuffles included.
//	           If it keeps events, a second mark at the cut brings all its tasks to one record time.
//	FINISHING  Its tasks are taken away, and the new version goes to the cut.
//	the switch As for a table. The new version writes all that it makes from then on.
//
// # Failures
//
// Until the switch only the old version has written, so any phase can go back to BUILDING, or the rebuild be
// cancelled, and the old version goes on from its own checkpoints. That happens when a switch takes too long.
// From the switch on only the new version has tasks.
//
// A backup may be older than the switch. So after a restore the phase is RESTORED, in which the old version has no
// tasks, until the new one's checkpoints have told whether it has taken over.
package rebuild
