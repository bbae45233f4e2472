BEGIN TRANSACTION;
CREATE TABLE accounts (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	disabled BOOLEAN NOT NULL, 
	password_hash TEXT, 
	old_hash TEXT, 
	old_hash_until DATETIME, 
	PRIMARY KEY (name)
);
INSERT INTO "accounts" VALUES('alice','tenant',0,'$argon2id$v=19$m=65536,t=3,p=4$np1WpxHc8KNIFiUxy2CG/g$22F+sN0M/6aia7YfqYQUghQRq5u8+RjcbWiSkC9qHj4',NULL,NULL);
CREATE TABLE agreement_versions (
	agreement TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	expiration_time DATETIME, 
	terms TEXT NOT NULL, 
	PRIMARY KEY (agreement, number), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "agreement_versions" VALUES('11450ec567dd92498a5081a85ee814b7',1,'2027-01-01 00:00:00.000000',NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T09:00:00Z","end":"2027-02-01T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":3.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"ignored":[],"zone_rules":[],"foreign":[]}');
CREATE TABLE agreements (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement_id TEXT NOT NULL, 
	offer_digest TEXT NOT NULL, 
	name TEXT, 
	state TEXT NOT NULL, 
	pools JSON NOT NULL, 
	start_time DATETIME NOT NULL, 
	end_time DATETIME, 
	created_at DATETIME NOT NULL, 
	expiration_time DATETIME, 
	termination_time DATETIME, 
	ended_at DATETIME, 
	end_reason TEXT, 
	version INTEGER NOT NULL, 
	changed_at DATETIME, 
	acceptance TEXT, 
	on_behalf_of TEXT, 
	terms TEXT NOT NULL, 
	PRIMARY KEY ("key"), 
	CONSTRAINT one_agreement_for_each_id UNIQUE (tenant, agreement_id), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "agreements" VALUES('46ba4c95cb4e0f60b4f12aeec70eb828','alice','rich','8b649cfc2759ca4dfaf80f9fd82fd4b49a10241961c868a8aa5e48707e6468c0',NULL,'Observed','["compute"]','2027-02-01 00:00:00.000000','2027-05-02 00:00:00.000000','2027-01-01 00:00:00.000000',NULL,'2027-05-02 00:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-05-02T00:00:00Z","intervals":[{"offset":"PT18H","quantity":{"units":null,"value":2.0,"kind":"constant"}},{"offset":"PT20H","quantity":{"units":null,"value":0.0,"kind":"constant"}}],"recurrence":"DAILY","time_zone":"Europe/Berlin","group":"shop","fixed":["end"],"optional":[],"term_names":{},"kind":"server","requires":[{"attribute":"zone","value":"a","test":"equals"}],"each":{"memory":{"units":"MiB","value":4096.0,"kind":"constant"}},"duration":null,"trend":{"per_month":0.05,"until":null},"skips":[{"start":"2027-02-02T00:00:00Z","end":"2027-02-03T00:00:00Z"}],"spikes":[{"start":"2027-02-03T02:00:00Z","end":"2027-02-03T03:00:00Z","quantity":{"units":null,"value":1.0,"kind":"constant"}}]},{"name":"rest","pool":"compute","start":"2027-02-05T04:00:00Z","end":"2027-02-05T14:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[0.0,0.5],[1.0,0.5]],"kind":"pmf"}},{"offset":"PT1H","quantity":{"units":null,"mean":1.0,"stddev":0.1,"kind":"normal"}},{"offset":"PT2H","quantity":{"units":null,"mean":1.0,"stddev":0.1,"kind":"lognormal"}},{"offset":"PT3H","quantity":{"units":null,"min":0.0,"max":1.0,"kind":"uniform"}},{"offset":"PT4H","quantity":{"units":null,"mean":0.5,"kind":"poisson"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"ignored":[],"zone_rules":[],"foreign":[{"place":"context","xml":"<note xmlns=\"urn:example:other\"/>","digest":"digest"}]}');
INSERT INTO "agreements" VALUES('11450ec567dd92498a5081a85ee814b7','alice','changed','b7087d0902e1809c61283d8944f936b422c5ca48f667785371bd909e9fa893ad',NULL,'Observed','["compute"]','2027-02-01 09:00:00.000000','2027-02-01 17:00:00.000000','2027-01-01 00:00:00.000000',NULL,'2027-02-01 17:00:00.000000',NULL,NULL,2,'2027-01-01 00:00:00.000000','{"address":"https://shop.example/hook","parameters":[]}',NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T09:00:00Z","end":"2027-02-01T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":4.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"ignored":[],"zone_rules":[],"foreign":[]}');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE audit_events (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_events" VALUES(1,'2027-01-01 00:00:00.000000','local','pool.apply','compute','Pool(name=''compute'', capacity=10, units=''nodes'', assurance=0.99, correlation=0.25, description=''Rack 1'', kind=''server'', attributes={''zone'': ''a''}, dimensions={''memory'': Dimension(capacity=64, units=''GiB'')}, constraints=Constraints(min_length=None, max_length=datetime.timedelta(days=999), min_quantity=None, max_quantity=None, min_notice=None, max_notice=None), approval=False)');
INSERT INTO "audit_events" VALUES(2,'2026-12-25 13:27:05.692678','local','settings.apply','site','');
INSERT INTO "audit_events" VALUES(3,'2026-12-25 13:27:06.232056','local','user.add','alice','tenant');
INSERT INTO "audit_events" VALUES(4,'2027-01-01 00:00:00.000000','alice','agreement.create','46ba4c95cb4e0f60b4f12aeec70eb828','rich');
INSERT INTO "audit_events" VALUES(5,'2027-01-01 00:00:00.000000','alice','agreement.create','11450ec567dd92498a5081a85ee814b7','changed');
INSERT INTO "audit_events" VALUES(6,'2027-01-01 00:00:00.000000','alice','negotiation.open','ae5f0ee97e00058850aa21edc77e8777','11450ec567dd92498a5081a85ee814b7');
INSERT INTO "audit_events" VALUES(7,'2027-01-01 00:00:00.000000','alice','agreement.change','11450ec567dd92498a5081a85ee814b7','version 2');
INSERT INTO "audit_events" VALUES(8,'2027-01-01 00:00:00.000000','alice','negotiation.open','8fde1a2ef2e37abf0a9dc8e5a083f8f2','');
CREATE TABLE certificates (
	fingerprint TEXT NOT NULL, 
	serial TEXT NOT NULL, 
	account TEXT NOT NULL, 
	pem TEXT NOT NULL, 
	PRIMARY KEY (fingerprint), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
CREATE TABLE ledger_changes (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	entry_id BIGINT NOT NULL, 
	PRIMARY KEY (pool, version), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "ledger_changes" VALUES('compute',1,6072838710809787484);
INSERT INTO "ledger_changes" VALUES('compute',2,8938488279266741370);
INSERT INTO "ledger_changes" VALUES('compute',3,17698496005052848);
INSERT INTO "ledger_changes" VALUES('compute',4,17698496005052848);
INSERT INTO "ledger_changes" VALUES('compute',5,3692249507916741950);
INSERT INTO "ledger_changes" VALUES('compute',6,4264789431168135798);
INSERT INTO "ledger_changes" VALUES('compute',7,3692249507916741950);
INSERT INTO "ledger_changes" VALUES('compute',8,4264789431168135798);
INSERT INTO "ledger_changes" VALUES('compute',9,4536506231982437229);
INSERT INTO "ledger_changes" VALUES('compute',10,3804971970731476925);
INSERT INTO "ledger_changes" VALUES('compute',11,8192462047758895851);
INSERT INTO "ledger_changes" VALUES('compute',12,5121361277479761279);
INSERT INTO "ledger_changes" VALUES('compute',13,2492172548877045194);
CREATE TABLE ledger_entries (
	id BIGINT NOT NULL, 
	pool TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	slot TEXT, 
	expires_at DATETIME, 
	part TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "ledger_entries" VALUES(6072838710809787484,'compute','46ba4c95cb4e0f60b4f12aeec70eb828','alice',NULL,'2027-05-02 00:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-05-02T00:00:00Z","intervals":[{"offset":"PT18H","quantity":{"units":null,"value":2.0,"kind":"constant"}},{"offset":"PT20H","quantity":{"units":null,"value":0.0,"kind":"constant"}}],"recurrence":"DAILY","time_zone":"Europe/Berlin","group":"shop","fixed":["end"],"optional":[],"term_names":{},"kind":"server","requires":[{"attribute":"zone","value":"a","test":"equals"}],"each":{"memory":{"units":"MiB","value":4096.0,"kind":"constant"}},"duration":null,"trend":{"per_month":0.05,"until":null},"skips":[{"start":"2027-02-02T00:00:00Z","end":"2027-02-03T00:00:00Z"}],"spikes":[{"start":"2027-02-03T02:00:00Z","end":"2027-02-03T03:00:00Z","quantity":{"units":null,"value":1.0,"kind":"constant"}}]}');
INSERT INTO "ledger_entries" VALUES(8938488279266741370,'compute','46ba4c95cb4e0f60b4f12aeec70eb828','alice',NULL,'2027-05-02 00:00:00.000000','{"name":"rest","pool":"compute","start":"2027-02-05T04:00:00Z","end":"2027-02-05T14:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[0.0,0.5],[1.0,0.5]],"kind":"pmf"}},{"offset":"PT1H","quantity":{"units":null,"mean":1.0,"stddev":0.1,"kind":"normal"}},{"offset":"PT2H","quantity":{"units":null,"mean":1.0,"stddev":0.1,"kind":"lognormal"}},{"offset":"PT3H","quantity":{"units":null,"min":0.0,"max":1.0,"kind":"uniform"}},{"offset":"PT4H","quantity":{"units":null,"mean":0.5,"kind":"poisson"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
INSERT INTO "ledger_entries" VALUES(4536506231982437229,'compute','11450ec567dd92498a5081a85ee814b7','alice',NULL,'2027-02-01 17:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T09:00:00Z","end":"2027-02-01T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":4.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
INSERT INTO "ledger_entries" VALUES(3804971970731476925,'compute','8fde1a2ef2e37abf0a9dc8e5a083f8f2/site-4e9fc3e7de61','alice','8fde1a2ef2e37abf0a9dc8e5a083f8f2','2027-01-01 00:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T17:00:00Z","end":"2027-02-01T19:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":7.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
INSERT INTO "ledger_entries" VALUES(8192462047758895851,'compute','8fde1a2ef2e37abf0a9dc8e5a083f8f2/site-3658c99e1dc9','alice','8fde1a2ef2e37abf0a9dc8e5a083f8f2','2027-01-01 00:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T16:00:00Z","end":"2027-02-01T18:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
INSERT INTO "ledger_entries" VALUES(5121361277479761279,'compute','8fde1a2ef2e37abf0a9dc8e5a083f8f2/site-17fde6a79e5c','alice','8fde1a2ef2e37abf0a9dc8e5a083f8f2','2027-01-01 00:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T07:00:00Z","end":"2027-02-01T09:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":7.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
INSERT INTO "ledger_entries" VALUES(2492172548877045194,'compute','8fde1a2ef2e37abf0a9dc8e5a083f8f2/site-e42d6b6424f4','alice','8fde1a2ef2e37abf0a9dc8e5a083f8f2','2027-01-01 00:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T16:00:00Z","end":"2027-02-01T18:20:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}');
CREATE TABLE ledger_snapshots (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE negotiations (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	agreement TEXT, 
	rounds INTEGER NOT NULL, 
	committed TEXT, 
	commit_id TEXT, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "negotiations" VALUES('ae5f0ee97e00058850aa21edc77e8777','alice','2027-01-01 01:05:00.000000','11450ec567dd92498a5081a85ee814b7',1,'site-376cf270783f',NULL);
INSERT INTO "negotiations" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','alice','2027-01-01 01:05:00.000000',NULL,1,NULL,NULL);
CREATE TABLE outbox (
	id BIGINT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "outbox" VALUES(5272848312484701097,'2027-01-01 00:00:00.000000',0,'{"to":{"address":"https://shop.example/hook","parameters":[]},"agreement_key":"11450ec567dd92498a5081a85ee814b7","agreement_id":"changed","accepted":true,"reason":null,"kind":"decision"}');
CREATE TABLE pools (
	name TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	removed BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "pools" VALUES('compute','{"name":"compute","capacity":10.0,"units":"nodes","assurance":0.99,"correlation":0.25,"description":"Rack 1","kind":"server","attributes":{"zone":"a"},"dimensions":{"memory":{"capacity":64.0,"units":"GiB"}},"constraints":{"min_length":null,"max_length":"P2Y269D","min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null},"approval":false}',13,0);
CREATE TABLE proposals (
	negotiation TEXT NOT NULL, 
	id TEXT NOT NULL, 
	round INTEGER NOT NULL, 
	place INTEGER NOT NULL, 
	tenant TEXT NOT NULL, 
	made_at BIGINT NOT NULL, 
	held_until BIGINT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (negotiation, id), 
	FOREIGN KEY(negotiation) REFERENCES negotiations ("key")
);
INSERT INTO "proposals" VALUES('ae5f0ee97e00058850aa21edc77e8777','offer-0',1,0,'alice',1798761600000000,NULL,'{"id":"offer-0","counter_to":"compute","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T09:00:00Z","end":"2027-02-01T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":4.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null}');
INSERT INTO "proposals" VALUES('ae5f0ee97e00058850aa21edc77e8777','site-376cf270783f',1,1,'alice',1798761600000000,NULL,'{"id":"site-376cf270783f","counter_to":"offer-0","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T09:00:00Z","end":"2027-02-01T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":4.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":true,"expires_at":"2027-01-01T00:05:00Z","leeway":[],"changes":[],"refusal":null}');
INSERT INTO "proposals" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','offer-0',1,0,'alice',1798761600000000,NULL,'{"id":"offer-0","counter_to":"compute","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T16:00:00Z","end":"2027-02-01T18:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":7.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null}');
INSERT INTO "proposals" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','site-4e9fc3e7de61',1,1,'alice',1798761600000000,1798761900000000,'{"id":"site-4e9fc3e7de61","counter_to":"offer-0","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T17:00:00Z","end":"2027-02-01T19:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":7.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":true,"expires_at":"2027-01-01T00:05:00Z","leeway":[],"changes":[{"kind":"LaterStart","part":"main","description":"Starts PT1H later: from 2027-02-01 17:00 UTC to 19:00 UTC."}],"refusal":{"code":"NoCapacity","message":"Pool \"compute\" is short by 1 nodes from 2027-02-01 16:00 UTC to 17:00 UTC; at most 6 fit then. Ask for less or for another time in part \"main\".","shortfall":{"part":"main","pool":"compute","units":"nodes","start":"2027-02-01T16:00:00Z","end":"2027-02-01T17:00:00Z","short_by":1.0,"largest_fit":6.0,"probability":0.0,"assurance":0.99,"exact":true,"dimension":null}}}');
INSERT INTO "proposals" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','site-3658c99e1dc9',1,2,'alice',1798761600000000,1798761900000000,'{"id":"site-3658c99e1dc9","counter_to":"offer-0","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T16:00:00Z","end":"2027-02-01T18:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":true,"expires_at":"2027-01-01T00:05:00Z","leeway":[],"changes":[{"kind":"Smaller","part":"main","description":"6 nodes instead of 7."}],"refusal":{"code":"NoCapacity","message":"Pool \"compute\" is short by 1 nodes from 2027-02-01 16:00 UTC to 17:00 UTC; at most 6 fit then. Ask for less or for another time in part \"main\".","shortfall":{"part":"main","pool":"compute","units":"nodes","start":"2027-02-01T16:00:00Z","end":"2027-02-01T17:00:00Z","short_by":1.0,"largest_fit":6.0,"probability":0.0,"assurance":0.99,"exact":true,"dimension":null}}}');
INSERT INTO "proposals" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','site-17fde6a79e5c',1,3,'alice',1798761600000000,1798761900000000,'{"id":"site-17fde6a79e5c","counter_to":"offer-0","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T07:00:00Z","end":"2027-02-01T09:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":7.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":true,"expires_at":"2027-01-01T00:05:00Z","leeway":[],"changes":[{"kind":"OtherTimeOfDay","part":"main","description":"Starts PT9H earlier: from 2027-02-01 07:00 UTC to 09:00 UTC."}],"refusal":{"code":"NoCapacity","message":"Pool \"compute\" is short by 1 nodes from 2027-02-01 16:00 UTC to 17:00 UTC; at most 6 fit then. Ask for less or for another time in part \"main\".","shortfall":{"part":"main","pool":"compute","units":"nodes","start":"2027-02-01T16:00:00Z","end":"2027-02-01T17:00:00Z","short_by":1.0,"largest_fit":6.0,"probability":0.0,"assurance":0.99,"exact":true,"dimension":null}}}');
INSERT INTO "proposals" VALUES('8fde1a2ef2e37abf0a9dc8e5a083f8f2','site-e42d6b6424f4',1,4,'alice',1798761600000000,1798761900000000,'{"id":"site-e42d6b6424f4","counter_to":"offer-0","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T16:00:00Z","end":"2027-02-01T18:20:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[]}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null},"by_site":true,"expires_at":"2027-01-01T00:05:00Z","leeway":[],"changes":[{"kind":"OtherShape","part":"main","description":"The same work on 6 nodes instead of 7: from 2027-02-01 16:00 UTC to 18:20 UTC."}],"refusal":{"code":"NoCapacity","message":"Pool \"compute\" is short by 1 nodes from 2027-02-01 16:00 UTC to 17:00 UTC; at most 6 fit then. Ask for less or for another time in part \"main\".","shortfall":{"part":"main","pool":"compute","units":"nodes","start":"2027-02-01T16:00:00Z","end":"2027-02-01T17:00:00Z","short_by":1.0,"largest_fit":6.0,"probability":0.0,"assurance":0.99,"exact":true,"dimension":null}}}');
CREATE TABLE seen_requests (
	digest TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE settings (
	name TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('site','{"allowance":{"negotiations":200,"rounds":20,"holds":50,"hold_time":"PT5M","idle_holding":"PT30M"},"allowances":{"alice":{"negotiations":200,"rounds":5,"holds":50,"hold_time":"PT5M","idle_holding":"PT30M"}},"require_signatures":false,"rate_limit":null,"rate_limits":{},"callback_urls":["https://shop.example/"],"priorities":{}}');
CREATE TABLE site_keys (
	id INTEGER NOT NULL, 
	certificate TEXT NOT NULL, 
	private_key TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE usage_samples (
	series INTEGER NOT NULL, 
	instant BIGINT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (series, instant), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
CREATE TABLE usage_series (
	id INTEGER NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	latest BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT one_series_for_each_part UNIQUE (agreement, part, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE INDEX certificates_by_serial ON certificates (serial);
CREATE INDEX seen_requests_by_expiry ON seen_requests (expires_at);
CREATE INDEX entries_by_slot ON ledger_entries (slot);
CREATE INDEX entries_by_expiry ON ledger_entries (pool, expires_at);
CREATE INDEX entries_by_owner ON ledger_entries (owner);
CREATE INDEX negotiations_by_tenant ON negotiations (tenant, expires_at);
CREATE INDEX proposals_by_hold ON proposals (tenant, held_until, made_at);
CREATE INDEX outbox_by_due_time ON outbox (due_at);
CREATE INDEX series_by_latest ON usage_series (pool, latest);
COMMIT;
