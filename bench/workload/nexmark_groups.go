package workload

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

// These are the references of the Nexmark queries that group or rank events.

const windowMillis, dayMillis = 10_000, 86_400_000

// byAuction yields each auction that has bids, with those bids in the order of their ids.
func byAuction(d dataset.Data) iter.Seq2[dataset.Auction, []dataset.Bid] {
	ids := make([][]uint32, d.Count(dataset.Auctions))
	for b := range d.AllBids() {
		ids[b.Auction] = append(ids[b.Auction], uint32(b.ID))
	}
	return func(yield func(dataset.Auction, []dataset.Bid) bool) {
		var bids []dataset.Bid
		for auction := range ids {
			bids = bids[:0]
			for _, id := range ids[auction] {
				bids = append(bids, d.Bid(int64(id)))
			}
			if len(bids) > 0 && !yield(d.Auction(int64(auction)), bids) {
				return
			}
		}
	}
}

// winners yields each auction that has a valid bid, with the highest of them, or the earliest on a tie.
func winners(d dataset.Data) iter.Seq2[dataset.Auction, dataset.Bid] {
	better := func(a, b dataset.Bid) int {
		return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID))
	}
	return func(yield func(dataset.Auction, dataset.Bid) bool) {
		for a, bids := range byAuction(d) {
			valid := slices.DeleteFunc(bids, func(b dataset.Bid) bool { return b.Time < a.Time || b.Time > a.Expires() })
			if len(valid) > 0 && !yield(a, slices.MinFunc(valid, better)) {
				return
			}
		}
	}
}

func categoryAverages(d dataset.Data) (result digest.Digest) {
	categories := map[int64]totals{}
	for a, b := range winners(d) {
		categories[a.StandardCategory()] = categories[a.StandardCategory()].add(b.Price)
	}
	for category, t := range categories {
		result.Add(digest.Key(category).Int(t.total/t.bids).Int(t.bids), t.bids)
	}
	return result
}

// sellerAverages averages each winning price with its seller's nine before.
func sellerAverages(d dataset.Data) (result digest.Digest) {
	type sale struct{ auction, time, price int64 }
	bySeller := map[int64][]sale{}
	for a, b := range winners(d) {
		bySeller[a.Seller] = append(bySeller[a.Seller], sale{a.ID, b.Time, b.Price})
	}
	for seller, sales := range bySeller {
		slices.SortFunc(sales, func(a, b sale) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.auction, b.auction)) })
		for i, s := range sales {
			var t totals
			for _, recent := range sales[max(i-9, 0) : i+1] {
				t = t.add(recent.price)
			}
			result.Add(digest.Key(s.auction).Int(seller).Int(t.total/t.bids), 1)
		}
	}
	return result
}

func winningBids(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for a, b := range winners(d) {
		row := withLot(digest.Key(a.ID), a, buffer)
		result.Add(row.Int(b.Bidder).Int(b.ID).Int(b.Price).Int(b.Time).Text(b.Extra(buffer)), 1)
	}
	return result
}

func hotAuctions(d dataset.Data) (result digest.Digest) {
	for start, groups := range windowGroups(d, auction, 2000) {
		most := slices.MaxFunc(slices.Collect(maps.Values(groups)), func(a, b totals) int { return cmp.Compare(a.bids, b.bids) })
		for auction, t := range groups {
			if t.bids == most.bids {
				t.addCountTo(&result, digest.Key(auction).Int(start/1000))
			}
		}
	}
	return result
}

func highestBids(d dataset.Data) digest.Digest {
	highest := map[int64]int64{}
	for b := range d.AllBids() {
		highest[b.Time/windowMillis] = max(highest[b.Time/windowMillis], b.Price)
	}
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		if b.Price < highest[b.Time/windowMillis] {
			return 0
		}
		return digest.Key(b.Price).Int(b.Bidder).Int(b.ID).Int(b.Auction).Int(b.Time).Text(b.Extra(buffer))
	})
}

func newSellers(d dataset.Data) (result digest.Digest) {
	buffer, found := make([]byte, 0, bufferBytes), make([]bool, d.Count(dataset.Persons))
	for n := range d.Count(dataset.Auctions) {
		a := d.Auction(n)
		if p := d.Person(a.Seller); !found[p.ID] && p.Time/windowMillis == a.Time/windowMillis {
			found[p.ID] = true
			result.Add(digest.Key(p.ID).Text(p.Name(buffer)).Int(p.Time/windowMillis*windowMillis/1000), 1)
		}
	}
	return result
}

// bands has a count for all prices, and then one each for the low, middle and high ones.
type bands [4]int64

func band(price int64) int {
	switch {
	case price < 300_000:
		return 1
	case price < 700_000:
		return 2
	}
	return 3
}

func (c *bands) count(price int64) {
	c[0]++
	c[band(price)]++
}

func (c bands) appendTo(row digest.Row) digest.Row {
	return row.Int(c[0]).Int(c[1]).Int(c[2]).Int(c[3])
}

// distinctBands holds for each value a bit for each of the bands in which it has occurred.
type distinctBands map[int64]uint8

func (d distinctBands) add(value, price int64) { d[value] |= 1 | 1<<band(price) }

func (d distinctBands) counts() (counts bands) {
	for _, seen := range d {
		for i := range counts {
			counts[i] += int64(seen >> i & 1)
		}
	}
	return counts
}

type audience struct {
	bids              bands
	bidders, auctions distinctBands
	latest            int64
}

func (a *audience) addTo(result *digest.Digest, row digest.Row) {
	result.Add(a.auctions.counts().appendTo(a.bidders.counts().appendTo(a.bids.appendTo(row))), a.bids[0])
}

// audiences groups bids by a key of text. The closing bids count too, as such a key does not tell them apart.
func audiences(d dataset.Data, key func(dataset.Bid) digest.Row) map[digest.Row]*audience {
	groups := map[digest.Row]*audience{}
	add := func(b dataset.Bid) {
		k := key(b)
		if groups[k] == nil {
			groups[k] = &audience{bidders: distinctBands{}, auctions: distinctBands{}}
		}
		a := groups[k]
		a.bids.count(b.Price)
		a.bidders.add(b.Bidder, b.Price)
		a.auctions.add(b.Auction, b.Price)
		a.latest = max(a.latest, b.Time)
	}
	for b := range d.AllBids() {
		add(b)
	}
	for n := range dataset.Standard.Closing() {
		add(d.Bid(n))
	}
	return groups
}

func dailyAudiences(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for key, a := range audiences(d, func(b dataset.Bid) digest.Row { return digest.TextKey(appendDay(buffer, b.Time)) }) {
		a.addTo(&result, key)
	}
	return result
}

func channelAudiences(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	channelAndDay := func(b dataset.Bid) digest.Row {
		row := digest.TextKey(b.StandardChannel(buffer))
		return row.Text(appendDay(buffer, b.Time))
	}
	for key, a := range audiences(d, channelAndDay) {
		a.addTo(&result, key.Text(appendMinute(buffer, a.latest)))
	}
	return result
}

func auctionStatistics(d dataset.Data) (result digest.Digest) {
	for a, bids := range byAuction(d) {
		prices := map[int64][]int64{}
		for _, b := range bids {
			prices[b.Time/dayMillis] = append(prices[b.Time/dayMillis], b.Price)
		}
		for day, prices := range prices {
			var counts bands
			var t totals
			for _, price := range prices {
				counts.count(price)
				t = t.add(price)
			}
			row := counts.appendTo(digest.Key(a.ID).Text(appendDay(nil, day*dayMillis)))
			result.Add(row.Int(slices.Min(prices)).Int(t.highest).Int(t.total/t.bids).Int(t.total), t.bids)
		}
	}
	return result
}

func lastBids(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for a, bids := range byAuction(d) {
		slices.SortFunc(bids, func(a, b dataset.Bid) int {
			return cmp.Or(cmp.Compare(a.Bidder, b.Bidder), cmp.Compare(b.Time, a.Time), cmp.Compare(b.ID, a.ID))
		})
		for _, b := range slices.CompactFunc(bids, func(a, b dataset.Bid) bool { return a.Bidder == b.Bidder }) {
			result.Add(withOffer(digest.Key(b.Bidder).Int(a.ID), b, buffer), 1)
		}
	}
	return result
}

func topBids(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for a, bids := range byAuction(d) {
		slices.SortFunc(bids, func(a, b dataset.Bid) int { return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.ID, b.ID)) })
		for i, b := range bids[:min(len(bids), 10)] {
			result.Add(withOffer(digest.Key(a.ID).Int(int64(i+1)).Int(b.Bidder), b, buffer), 1)
		}
	}
	return result
}
