package workload

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

// These are the references of aggregations.

type totals struct{ bids, total, highest int64 }

func (t totals) add(price int64) totals {
	return totals{t.bids + 1, t.total + price, max(t.highest, price)}
}

func (t totals) addTo(result *digest.Digest, row digest.Row) {
	result.Add(row.Int(t.bids).Int(t.total).Int(t.highest), t.bids)
}

func (t totals) addCountTo(result *digest.Digest, row digest.Row) {
	result.Add(row.Int(t.bids), t.bids)
}

// An output adds a group's row to a result, given the row's start.
type output func(totals, *digest.Digest, digest.Row)

func bidder(b dataset.Bid) int64  { return b.Bidder }
func auction(b dataset.Bid) int64 { return b.Auction }
func visitor(b dataset.Bid) int64 { return b.Visitor }

// groupBy leaves out the bids for which key is negative.
func groupBy(key func(dataset.Bid) int64) func(dataset.Data) digest.Digest {
	return func(d dataset.Data) (result digest.Digest) {
		groups := map[int64]totals{}
		for b := range d.AllBids() {
			if k := key(b); k >= 0 {
				groups[k] = groups[k].add(b.Price)
			}
		}
		for k, t := range groups {
			t.addTo(&result, digest.Key(k))
		}
		return result
	}
}

func pipeline(d dataset.Data) digest.Digest {
	return groupBy(func(b dataset.Bid) int64 {
		if b.Price < 500_000 {
			return -1
		}
		return d.Person(b.Bidder).Region
	})(d)
}

func largeState(d dataset.Data) (result digest.Digest) {
	type group struct {
		totals
		note []byte
	}
	groups := make([]group, dataset.Devices)
	var extra []byte
	for b := range d.AllBids() {
		g := &groups[b.Device]
		g.totals, extra = g.add(b.Price), b.Extra(extra[:0])
		if bytes.Compare(extra, g.note) > 0 {
			g.note = append(g.note[:0], extra...)
		}
	}
	for device, g := range groups {
		if g.bids > 0 {
			result.Add(digest.Key(int64(device)).Int(g.bids).Int(g.total).Text(g.note), g.bids)
		}
	}
	return result
}

// windowGroups yields the start and the groups of each window of 10 seconds. One starts every advance milliseconds.
func windowGroups(d dataset.Data, key func(dataset.Bid) int64, advance int64) iter.Seq2[int64, map[int64]totals] {
	return func(yield func(int64, map[int64]totals) bool) {
		open := map[int64]map[int64]totals{}
		closeUpTo := func(time int64) bool {
			for start, groups := range open {
				if start+windowMillis+dataset.MaxDelay <= time {
					if delete(open, start); !yield(start, groups) {
						return false
					}
				}
			}
			return true
		}
		for b := range d.AllBids() {
			for start := b.Time / advance * advance; start > b.Time-windowMillis; start -= advance {
				if open[start] == nil {
					if !closeUpTo(b.Time) {
						return
					}
					open[start] = map[int64]totals{}
				}
				groups, k := open[start], key(b)
				groups[k] = groups[k].add(b.Price)
			}
		}
		closeUpTo(d.Bid(-1).Time)
	}
}

func timeWindows(key func(dataset.Bid) int64, advance int64, add output) func(dataset.Data) digest.Digest {
	return func(d dataset.Data) (result digest.Digest) {
		for start, groups := range windowGroups(d, key, advance) {
			for k, t := range groups {
				add(t, &result, digest.Key(k).Int(start/1000))
			}
		}
		return result
	}
}

func sessions(gap int64, add output) func(dataset.Data) digest.Digest {
	return func(d dataset.Data) (result digest.Digest) {
		type offer struct{ time, price int64 }
		byBidder := make([][]offer, d.Count(dataset.Persons))
		for b := range d.AllBids() {
			byBidder[b.Bidder] = append(byBidder[b.Bidder], offer{b.Time, b.Price})
		}
		for bidder, offers := range byBidder {
			slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.time, b.time) })
			var t totals
			for i, o := range offers {
				if t = t.add(o.price); i+1 == len(offers) || offers[i+1].time-o.time > gap {
					first := offers[i+1-int(t.bids)]
					add(t, &result, digest.Key(int64(bidder)).Int(first.time/1000))
					t = totals{}
				}
			}
		}
		return result
	}
}
