package postgres

import (
	"context"
	"slices"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
)

// transaction follows BEGIN and COMMIT, which drivers send unasked. Sluice has no transactions: each
// statement takes effect as it runs. All that a block does is keep portals open, and know when it cannot be undone.
type transaction struct {
	open, readOnly bool
	// writes counts the session's statements that have changed something, or may have.
	writes int
	// committed is how many of them PostgreSQL would have committed: at the end of a block, or of a batch outside one.
	committed  int
	savepoints []savepoint
}

type savepoint struct {
	name   string
	writes int
}

var errCannotRollBack = pgsql.Errorf(pgsql.FeatureNotSupported, "Sluice has no transactions, so nothing was rolled back: each write took effect as it ran").
	Suggest("turn autocommit on")

func (c *session) isReadOnly() bool {
	if c.transaction.open {
		return c.transaction.readOnly
	}
	return c.settings.values[defaultReadOnly] == "on"
}

func (c *session) countWrite() {
	t := &c.transaction
	if t.open && t.writes == t.committed {
		c.notify("Sluice has no transactions: each write takes effect as it runs, and ROLLBACK cannot undo it")
	}
	t.writes++
}

// readModes reads what follows BEGIN or SET TRANSACTION, and returns "on" for READ ONLY, "off" for READ WRITE, or "".
func readModes(r *pgsql.Reader) (readOnly string) {
	for {
		switch {
		case r.Accept("read", "only"):
			readOnly = "on"
		case r.Accept("read", "write"):
			readOnly = "off"
		case r.Accept("isolation", "level"):
			checkIsolation(r)
		case r.Accept(","), r.Accept("deferrable"), r.Accept("not", "deferrable"):
		default:
			return readOnly
		}
	}
}

func checkIsolation(r *pgsql.Reader) {
	if !r.Accept("read", "committed") && !r.Accept("read", "uncommitted") {
		r.Fail(pgsql.Errorf(pgsql.FeatureNotSupported, "Sluice has no transactions, so the only isolation level is READ COMMITTED"))
	}
}

func (c *session) prepareTransaction(verb string, r *pgsql.Reader) *statement {
	r.Choose("transaction", "work")
	switch {
	case verb == "begin" || verb == "start":
		mode := readModes(r)
		return command("BEGIN", func(context.Context) error {
			if t := &c.transaction; !t.open {
				t.readOnly = mode == "on" || mode == "" && c.isReadOnly()
				t.open = true
			}
			return nil
		})
	case verb == "commit" || verb == "end":
		return command("COMMIT", func(context.Context) error { c.endTransaction(); return nil })
	case verb == "savepoint":
		name := r.Name()
		return command("SAVEPOINT", func(context.Context) error { return c.addSavepoint(name) })
	case verb == "release" || r.Accept("to"):
		r.Accept("savepoint")
		name := r.Name()
		if verb == "release" {
			return command("RELEASE", func(context.Context) error { return c.returnTo(name, false) })
		}
		return command("ROLLBACK", func(context.Context) error { return c.returnTo(name, true) })
	}
	return command("ROLLBACK", func(context.Context) error {
		before := c.transaction
		if c.endTransaction(); before.writes > before.committed {
			return errCannotRollBack
		} else if !before.open {
			c.sendNotice("WARNING", pgsql.NoActiveTransaction, "there is no transaction in progress")
		}
		return nil
	})
}

func (c *session) endTransaction() {
	c.transaction.open, c.transaction.committed = false, c.transaction.writes
	c.dropSavepoints(0)
	c.dropPortals(false)
	c.settings.endLocal()
}

func (c *session) addSavepoint(name string) error {
	err := c.hold(len(name))
	if err == nil {
		c.transaction.savepoints = append(c.transaction.savepoints, savepoint{name, c.transaction.writes})
	}
	return err
}

func (c *session) dropSavepoints(kept int) {
	for _, dropped := range c.transaction.savepoints[kept:] {
		c.release(len(dropped.name))
	}
	c.transaction.savepoints = c.transaction.savepoints[:kept]
}

// returnTo releases the last savepoint of a name, or rolls back to it.
func (c *session) returnTo(name string, rollBack bool) error {
	for i, point := range slices.Backward(c.transaction.savepoints) {
		switch {
		case point.name != name:
			continue
		case !rollBack:
			c.dropSavepoints(i)
		case c.transaction.writes > point.writes:
			return errCannotRollBack
		default:
			c.dropSavepoints(i + 1)
		}
		return nil
	}
	return pgsql.Errorf(pgsql.InvalidSavepoint, "the savepoint %q does not exist", name)
}
