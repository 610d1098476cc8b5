package workload

import (
	"bytes"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

// These are the references of projections and joins.

const (
	euroThousandths = 908
	bufferBytes     = 256
)

// eachBid digests one row for each bid, or none where row returns zero. The buffer is for text fields.
func eachBid(d dataset.Data, row func(b dataset.Bid, buffer []byte) digest.Row) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for b := range d.AllBids() {
		if r := row(b, buffer); r != 0 {
			result.Add(r, 1)
		}
	}
	return result
}

func head(b dataset.Bid) digest.Row { return digest.Key(b.Bidder).Int(b.ID).Int(b.Auction) }

func withPerson(row digest.Row, p dataset.Person, buffer []byte) digest.Row {
	row = row.Text(p.Name(buffer))
	return row.Text(p.City(buffer))
}

func enriched(d dataset.Data, b dataset.Bid, buffer []byte) digest.Row {
	return withPerson(head(b).Int(b.Price), d.Person(b.Bidder), buffer)
}

func passThrough(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		row := head(b).Int(b.Price).Int(b.Visitor).Int(b.Device).Int(b.Time).Text(b.Channel(buffer))
		row = row.Text(b.URL(buffer))
		return row.Text(b.Extra(buffer))
	})
}

func projection(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, _ []byte) digest.Row {
		return head(b).Decimal(b.Price*euroThousandths, 3).Int(b.Time)
	})
}

func wholeProjection(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, _ []byte) digest.Row {
		return head(b).Int(b.Price * euroThousandths / 1000).Int(b.Time)
	})
}

func wideProjection(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		return head(b).Decimal(b.Price*euroThousandths, 3).Text(b.Country(buffer))
	})
}

func filter(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, _ []byte) digest.Row {
		if b.Auction%123 != 7 {
			return 0
		}
		return head(b).Int(b.Price)
	})
}

func parsedURLs(d dataset.Data) digest.Digest {
	slash := []byte("/")
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		row := digest.Key(b.Bidder).Int(b.ID).Text(bytes.ToUpper(append(b.Channel(buffer), '!')))
		host, path, _ := bytes.Cut(b.URL(buffer)[len("https://"):], slash)
		folder, page, _ := bytes.Cut(path, slash)
		return row.Text(folder).Text(page).Text(host)
	})
}

func enrichment(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row { return enriched(d, b, buffer) })
}

func wideEnrichment(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		return withPerson(digest.Key(b.Bidder).Int(b.ID).Int(b.Price).Text(b.Country(buffer)), d.Person(b.Bidder), buffer)
	})
}

func enrichmentByAuction(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		a := d.Auction(b.Auction)
		return digest.Key(a.ID).Int(b.ID).Int(b.Price).Int(a.Category).Text(a.Item(buffer))
	})
}

func windowJoin(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		if b.Time-d.Person(b.Bidder).Time > 2000 {
			return 0
		}
		return enriched(d, b, buffer)
	})
}

func tableJoin(d dataset.Data) digest.Digest {
	last := make([]int64, d.Count(dataset.Persons))
	for b := range d.AllBids() {
		last[b.Bidder] = b.ID
	}
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		if last[b.Bidder] != b.ID {
			return 0
		}
		return enriched(d, b, buffer)
	})
}

func foreignKeyJoin(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for n := range d.Count(dataset.Auctions) {
		a := d.Auction(n)
		result.Add(withPerson(digest.Key(a.ID).Text(a.Item(buffer)).Int(a.Category), d.Person(a.Seller), buffer), 1)
	}
	return result
}
