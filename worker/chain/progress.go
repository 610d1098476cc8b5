package chain

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// lookahead is how many claims are read ahead of the records. Transactions overlap by far fewer,
// so a record that so many later claims leave out has none.
const lookahead = 4096

// progressLog is a reader's place in the progress topic.
type progressLog struct {
	source    record.Source
	next, end int64
	// resumeAt is what next was at the checkpoint. The senders' progress is ahead of their claims until then.
	resumeAt int64
	// ends is what was seen of the watched partitions after the last entries were fetched.
	ends record.Ends
	// claims is ordered by offset, and has none that lies wholly among the sorted records.
	claims []claim

	// Every claim on a record below the offset settled has been read. Those below settling
	// will have been once next reaches settlesAt, which listing is to bring.
	settled, settling, settlesAt int64
	listing                      <-chan record.Ends
}

// claim is a span that an entry gives to a sender.
type claim struct {
	span
	sender *Sender
	// entry is the offset of that entry.
	entry int64
}

func (l *progressLog) atEnd() bool { return l.next >= l.end }

// informed reports whether enough entries have been read to trust what they say of the senders.
func (l *progressLog) informed() bool {
	return l.atEnd() || l.next >= l.resumeAt && len(l.claims) >= lookahead
}

// firstNeeded returns the offset of the first entry that still has a claim.
func (l *progressLog) firstNeeded() int64 {
	first := l.next
	for i := range l.claims {
		first = min(first, l.claims[i].entry)
	}
	return first
}

// dropClaims forgets those that end at or before an offset.
func (l *progressLog) dropClaims(offset int64) {
	for len(l.claims) > 0 && l.claims[0].to <= offset {
		s := l.claims[0].sender
		l.claims, s.beforeClaims = l.claims[1:], s.beforeClaims[1:]
	}
}

// readEntries reads on in the progress topic, and reports whether a sender that is waited for had news.
// Other entries must not count, or queries that feed each other would keep each other committing.
func (r *Reader) readEntries() (news bool, err error) {
	l := &r.log
	for len(l.claims) < 2*lookahead || l.next < l.resumeAt {
		batch, err := l.source.Read()
		if err != nil {
			return news, err
		}
		for i := range batch.Records {
			rec := &batch.Records[i]
			entry, err := decode(rec.Value)
			if err != nil {
				return news, fmt.Errorf("%s offset %d: %w", r.cfg.Input.ProgressTopic, rec.Offset, err)
			}
			news = r.accept(entry, rec.Offset) || news
		}
		if l.next, l.end = batch.Next, batch.End; len(batch.Records) == 0 {
			break
		}
		l.ends = batch.Ends
	}
	return news, nil
}

func (r *Reader) accept(entry *pb.ProgressEntry, offset int64) (news bool) {
	// Tasks that have not been heard from may have earlier records.
	for task := entry.Tasks - 1; task >= 0 && r.byID[senderID{entry.QueryUid, task}] == nil; task-- {
		r.sender(senderID{entry.QueryUid, task})
	}
	l, s := &r.log, r.sender(senderID{entry.QueryUid, entry.Task})
	before := unknownWord
	if offset >= l.resumeAt {
		before = s.lastWord()
		// The time mostly tells, at a fraction of the cost.
		news = s.awaited() && (entry.Progress.GetTime() != s.progress.GetTime() || !proto.Equal(s.progress, entry.Progress))
		s.progress, s.heard = entry.Progress, true
	}
	if entry.Progress == nil || entry.Progress.HeldTime == nil {
		before.held = math.MaxInt64
	}
	if len(r.cfg.TopicID) > 0 && !bytes.Equal(entry.TopicId, r.cfg.TopicID) {
		return news
	}
	for w := entry.Written; len(w) >= 3; w = w[3:] {
		c := claim{span{from: w[1], to: w[1] + w[2], held: before.held}, s, offset}
		if w[0] != int64(r.cfg.Partition) || c.to <= r.sorted {
			continue
		}
		if r.cfg.Input.Backdate {
			c.backdate = entry.MergedSince
		}
		at, _ := slices.BinarySearchFunc(l.claims, c.from, func(c claim, from int64) int { return cmp.Compare(c.from, from) })
		l.claims, s.beforeClaims = slices.Insert(l.claims, at, c), append(s.beforeClaims, before)
	}
	return news
}

// claimOn says whose the record at an offset is, and up to where the next ones are too. It reports false if that is not yet known.
func (r *Reader) claimOn(offset int64) (claim, bool) {
	l := &r.log
	l.dropClaims(offset)
	unclaimed := claim{span: span{from: offset, to: math.MaxInt64, held: math.MaxInt64}, sender: r.senders[0]}
	if len(l.claims) > 0 {
		if l.claims[0].from <= offset {
			return l.claims[0], true
		}
		unclaimed.to = l.claims[0].from
	}
	if len(l.claims) < lookahead {
		r.settle(offset)
		unclaimed.to = min(unclaimed.to, l.settled)
	}
	return unclaimed, unclaimed.to > offset
}

// settle takes a step towards proving that the record at an offset has no entry. A transaction's
// markers reach the two topics at different moments, but its entry was written before either.
// So it lies below where the progress topic ends, with its open transactions, once the record has been fetched.
func (r *Reader) settle(offset int64) {
	l := &r.log
	for offset >= l.settled {
		switch {
		case l.settling <= l.settled:
			l.settling, l.listing = max(r.end, offset+1), r.cfg.ListEnds([]record.Partition{r.progressPartition()})
		case l.listing != nil:
			select {
			case ends := <-l.listing:
				if l.listing, l.settlesAt = nil, ends[r.progressPartition()]; ends == nil {
					l.listing = r.cfg.ListEnds([]record.Partition{r.progressPartition()})
					return
				}
			default:
				return
			}
		case l.next >= l.settlesAt:
			l.settled = l.settling
		default:
			return
		}
	}
}

func (r *Reader) progressPartition() record.Partition {
	return record.Partition{Topic: r.cfg.Input.ProgressTopic}
}
