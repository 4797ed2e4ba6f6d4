-- Each table's shape, and what stands in the way of following it. The names between braces are
-- filled in by catalog.rs.
SELECT json_build_object(
  'name', json_build_array(n.nspname, c.relname),
  'may_read', has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') IS TRUE,
  'hides_rows', row_security_active(c.oid),
  'is_logged', parts.are_logged,
  'has_identity', parts.have_identity AND NOT EXISTS (
    -- From version 18, a published table takes no update while its identity has an unsent column.
    SELECT FROM pg_attribute a
    WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated NOT IN ({sent})
      AND (a.attnum = ANY (key.columns) OR (parts.have_full_identity AND a.attgenerated = 'v'))),
  'is_filtered', coalesce(to_json(r) ->> 'prqual', to_json(r) ->> 'prattrs') IS NOT NULL,
  'estimated_rows', parts.estimated_rows,
  'unsent', ARRAY(
    SELECT a.attname FROM pg_attribute a
    WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated NOT IN ({sent})),
  'shape', json_build_object(
    'oid', c.oid::bigint,
    'membership', CASE WHEN p.puballtables THEN p.oid ELSE r.oid END::bigint,
    'is_partitioned', c.relkind = 'p',
    'storage', parts.storage,
    'last_number', c.relnatts,
    'key', coalesce(key.columns, '{}'),
    'columns', ARRAY(
      SELECT json_build_object(
        'number', a.attnum,
        'name', a.attname,
        'revision', concat(a.xmin, ':', (
          SELECT d.oid FROM pg_attrdef d
          WHERE (d.adrelid, d.adnum) = (c.oid, a.attnum) AND a.attgenerated <> '')),
        'default', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END,
        'has_unknown_default', c.relkind = 'p' AND EXISTS (
          SELECT FROM pg_attribute part
          WHERE part.attrelid = ANY (parts.oids) AND part.attname = a.attname AND part.atthasmissing),
        'type', json_build_object(
          'oid', t.oid::bigint,
          'modifier', base.modifier,
          'arrays', base.arrays,
          'delimiter', t.typdelim),
        'labels', ARRAY(
          SELECT concat(e.oid, ':', e.enumlabel) FROM pg_enum e WHERE e.enumtypid = t.oid
          UNION ALL
          SELECT string_agg(f.attnum::text, ',' ORDER BY f.attnum) FROM pg_attribute f
          WHERE f.attrelid = t.typrelid AND f.attnum > 0 AND NOT f.attisdropped HAVING count(*) > 0
          ORDER BY 1))
      FROM pg_attribute a
      CROSS JOIN LATERAL (
        -- Goes down through domains and arrays, to the type of a single value.
        WITH RECURSIVE step (oid, modifier, arrays, depth) AS (
          SELECT a.atttypid, a.atttypmod, 0, 0
          UNION ALL
          SELECT CASE u.typtype WHEN 'd' THEN u.typbasetype ELSE u.typelem END,
            CASE u.typtype WHEN 'd' THEN u.typtypmod ELSE step.modifier END,
            step.arrays + (u.typtype <> 'd')::int, step.depth + 1
          FROM step JOIN pg_type u USING (oid)
          WHERE u.typtype = 'd' OR u.typoutput = 'array_out'::regproc)
        SELECT * FROM step ORDER BY depth DESC LIMIT 1) base
      JOIN pg_type t ON t.oid = base.oid
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated IN ({sent})
      ORDER BY a.attnum)))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication p ON p.pubname = '{publication}'
LEFT JOIN pg_publication_rel r ON (r.prpubid, r.prrelid) = (p.oid, c.oid)
LEFT JOIN LATERAL (
  SELECT (i.indkey::smallint[])[0:i.indnkeyatts - 1] AS columns FROM pg_index i
  WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END) key ON true
CROSS JOIN LATERAL (
  -- The table itself, and its partitions at any depth.
  WITH RECURSIVE tree (oid) AS (
    SELECT c.oid
    UNION ALL
    SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid WHERE c.relkind = 'p')
  SELECT array_agg(part.oid) AS oids,
    json_agg(json_build_array(part.oid::bigint, part.relfilenode::bigint) ORDER BY part.oid) AS storage,
    sum(greatest(part.reltuples, 0) * (part.relkind = 'r')::int)::bigint AS estimated_rows,
    bool_and(part.relpersistence = 'p') AS are_logged,
    bool_or(part.relreplident = 'f') AS have_full_identity,
    bool_and(part.relreplident IN ('d', 'f') OR (part.relreplident = 'i' AND c.relkind = 'r'))
      AS have_identity
  FROM tree JOIN pg_class part USING (oid)) parts
WHERE c.oid = ANY ('{oids}'::oid[])
ORDER BY c.oid
