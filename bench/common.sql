{{/* Parts of Nexmark's queries that Sluice and Flink spell alike. */}}

{{define "offer"}}id, price, ts, channel, url, extra{{end}}
{{define "lot"}}item, description, reserve, starts, expires, seller, category{{end}}
{{define "low"}}WHERE price < 300000{{end}}
{{define "middle"}}WHERE price >= 300000 AND price < 700000{{end}}
{{define "high"}}WHERE price >= 700000{{end}}
{{define "daytime"}}CASE WHEN {{.}} BETWEEN 8 AND 18 THEN 'day' WHEN {{.}} <= 6 OR {{.}} >= 20 THEN 'night' ELSE 'other' END{{end}}
{{define "known-channels"}}WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'{{end}}
{{define "folders"}}SPLIT_INDEX(url, '/', 3) AS dir1, SPLIT_INDEX(url, '/', 4) AS dir2, SPLIT_INDEX(url, '/', 5) AS dir3{{end}}
{{define "bands"}}COUNT(*) AS bids, COUNT(*) FILTER ({{template "low"}}) AS low_bids,
    COUNT(*) FILTER ({{template "middle"}}) AS middle_bids, COUNT(*) FILTER ({{template "high"}}) AS high_bids{{end}}
{{define "distinct-bands"}}COUNT(DISTINCT {{.}}) AS {{.}}s, COUNT(DISTINCT {{.}}) FILTER ({{template "low"}}) AS low_{{.}}s,
    COUNT(DISTINCT {{.}}) FILTER ({{template "middle"}}) AS middle_{{.}}s, COUNT(DISTINCT {{.}}) FILTER ({{template "high"}}) AS high_{{.}}s{{end}}
{{define "audience"}}{{template "bands"}}, {{template "distinct-bands" "bidder"}}, {{template "distinct-bands" "auction"}}{{end}}
