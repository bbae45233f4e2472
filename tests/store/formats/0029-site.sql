BEGIN TRANSACTION;
CREATE TABLE accounts (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	disabled BOOLEAN NOT NULL, 
	password_hash TEXT, 
	old_hash TEXT, 
	old_hash_until DATETIME, is_project BOOLEAN DEFAULT 0 NOT NULL, projects_only BOOLEAN DEFAULT 0 NOT NULL, default_project TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "accounts" VALUES('alice','tenant',0,'$argon2id$v=19$m=65536,t=3,p=4$hH584opBmQpvwpjjjj+BUA$KoXd+BCKsLOuGvITVcNJAyq8CN0XPyRGAjmZ8uqAf2U',NULL,NULL,0,0,NULL);
INSERT INTO "accounts" VALUES('bob','tenant',0,'$argon2id$v=19$m=65536,t=3,p=4$LiWy1lo1nyx50RjcT3Mg0Q$VccFLVRAQ1SU89ZP4eSUcg/Nlx7yIuHKZ2hNnhxYzkI',NULL,NULL,0,0,NULL);
INSERT INTO "accounts" VALUES('broker','broker',0,'$argon2id$v=19$m=65536,t=3,p=4$kG3ucgo0lMjhmXofiEd+TQ$iiv8FDbmO87U8ms1ySM2kkCLVKmynFF094xwrW11k/w',NULL,NULL,0,0,NULL);
INSERT INTO "accounts" VALUES('physics','tenant',0,NULL,NULL,NULL,1,0,NULL);
INSERT INTO "accounts" VALUES('carol','tenant',0,NULL,NULL,NULL,0,1,'physics');
CREATE TABLE acquisitions (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (agreement, part), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "acquisitions" VALUES('f5212293657b5b11760001ae94f99398','main','vlans',3.0,'2027-02-01 00:00:36.000000');
CREATE TABLE agreement_versions (
	agreement TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	expiration_time DATETIME, 
	terms TEXT NOT NULL, 
	PRIMARY KEY (agreement, number), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "agreement_versions" VALUES('a99234ddfa5ccd7645103696e9b14590',1,'2027-01-31 23:00:00.000000',NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":4.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"40.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":null,"sites":{}}');
CREATE TABLE agreement_watches (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	stamp BIGINT, 
	state TEXT NOT NULL, 
	termination_time DATETIME, 
	seen_at DATETIME NOT NULL, 
	due_at DATETIME, 
	PRIMARY KEY (agreement, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "agreement_watches" VALUES('f5212293657b5b11760001ae94f99398','vlans',100486684178569,'Observed','2027-02-05 04:00:00.000000','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000');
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
	terms TEXT NOT NULL, preemptible BOOLEAN DEFAULT 0 NOT NULL, followed_at DATETIME, not_followed TEXT, ended_as TEXT, 
	PRIMARY KEY ("key"), 
	CONSTRAINT one_agreement_for_each_id UNIQUE (tenant, agreement_id), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "agreements" VALUES('29d401bb3c91cde9d3a41ef0ae9668c1','bob','signed','372d0d51ec28f69d9f1053d526a57355ec4ae9a914123dfc521382daf17cce47',NULL,'Terminated','["compute"]','2027-03-10 12:00:00.000000','2027-03-10 13:00:00.000000','2026-12-31 06:18:31.126367',NULL,'2027-03-10 13:00:00.000000','2026-12-31 06:18:31.126367','Not needed',1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-03-10T12:00:00Z","end":"2027-03-10T13:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.10","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-03-10T12:00:00Z","end":"2027-03-10T13:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,'Terminated');
INSERT INTO "agreements" VALUES('f5212293657b5b11760001ae94f99398','physics','enforced','468ee10af6e84bb8f59a4c96cd3b4213babbae11b7f5bc1ed10c962e657e745e',NULL,'Observed','["vlans"]','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-05 04:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"vlans","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[2.0,0.99],[6.0,0.01]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[{"place":"terms","xml":"<wsag:GuaranteeTerm xmlns:wsag=\"http://schemas.ggf.org/graap/2007/03/ws-agreement\" wsag:Name=\"uptime\" wsag:Obligated=\"ServiceProvider\"><wsag:ServiceLevelObjective><wsag:KPITarget><wsag:KPIName>urn:quartermaster:kpi:availability</wsag:KPIName><wsag:CustomServiceLevel>0.999</wsag:CustomServiceLevel></wsag:KPITarget></wsag:ServiceLevelObjective><wsag:BusinessValueList><wsag:Penalty><wsag:AssessmentInterval><wsag:TimeInterval>P1D</wsag:TimeInterval></wsag:AssessmentInterval><wsag:ValueUnit>EUR</wsag:ValueUnit><wsag:ValueExpression>5</wsag:ValueExpression></wsag:Penalty></wsag:BusinessValueList></wsag:GuaranteeTerm>","digest":"cb0cb908e3c5bc094028ac650fc91d4fd52e509c197f23dd2a6009e2e3754cb8","guarantee":{"name":"uptime","objective":{"at_least":0.999},"parts":[],"penalty":{"amount":"5","currency":"EUR","interval":"P1D"}}}],"price":{"amount":"2.04","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.01","off_peak":null,"flat":false,"units":"vlans","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','alice','measured','a26a2a5a084ef0ff5fefb44c285bbf85598b375573e7adcbb88a7edc5b9fd05a',NULL,'Observed','["storage"]','2027-02-01 00:00:00.000000','2027-03-14 16:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-03-14 16:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"storage","start":"2027-02-01T00:00:00Z","end":"2027-03-14T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[10.0,0.99],[40.0,0.01]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"103.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.01","off_peak":null,"flat":false,"units":"TiB","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-03-14T16:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('53a2fe1f655ba6e12b43a437c8615a43','bob','bursty','9d37d826139792a1de816b5e835f513a3bc4c3ff334312dbc56be4e196a5d0cc',NULL,'Observed','["compute"]','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-05 04:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[1.0,0.999],[10.0,0.001]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"10.09","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('a99234ddfa5ccd7645103696e9b14590','alice','changed','ed9040e5aca5f43951775af033e0b449d0396f764915d9272eb2b6ebc0faf32b',NULL,'Observed','["compute"]','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-05 04:00:00.000000',NULL,NULL,2,'2027-01-31 23:00:00.000000',NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"50.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('51f08c22755ba294348ba887f5a35541','alice','idle','21204dee667e7b7397147ba6b1be314cb7c59bbd9d579bbe748b81d70e9a979d',NULL,'Observed','["lab"]','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-05 04:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"lab","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0","off_peak":null,"flat":false,"units":"seats","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('bb958198e8812220a25752098aec2e78','alice','degraded','33817b137073d0a2e3f9e14b8f3630969df0d4606e999a2c75e6b85a9b3db438',NULL,'Observed','["compute"]','2027-02-09 08:00:00.000000','2027-02-09 16:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-09 16:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":8.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"6.40","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('155b74927d5567e534aee4ae2da82144','bob','queued','11a355cfc15bc04867d76e375729c82d585f26dba9e852e6739ac54f93a5ed9d',NULL,'Pending','["compute"]','2027-02-09 08:00:00.000000','2027-02-09 16:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-09 08:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"4.80","currency":"EUR","per":null,"basis":null},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('e3c24ac20fab64947302bcc912e4e48b','alice','bid','2880532272dacbae18d2341b181d725f9061740e8553d1b7e7d03d36b0de2872',NULL,'Observed','["gpus"]','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-05 04:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"gpus","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":"gpus","value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"50.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.50","off_peak":null,"flat":true,"units":"units","assurance":1.0}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"bid":{"amount":"0.50","currency":"EUR","per":"PT1H","basis":null},"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('10cc9be4784a345f49472728eb08f55f','bob','approved','08fa93ca5a96ca231a274044e147a8a7d2d21f0837d3285ed9873fb8ad794c75',NULL,'Observed','["hall"]','2027-02-13 12:00:00.000000','2027-02-13 13:00:00.000000','2027-01-31 23:00:00.000000',NULL,'2027-02-13 13:00:00.000000',NULL,NULL,1,NULL,'{"address":"https://shop.example/decisions","parameters":[]}',NULL,'{"parts":[{"name":"main","pool":"hall","start":"2027-02-13T12:00:00Z","end":"2027-02-13T13:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0","off_peak":null,"flat":false,"units":"rooms","assurance":0.99}},"start":"2027-02-13T12:00:00Z","end":"2027-02-13T13:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('17340af22eb00e3f626f2dbdd4fdc643','physics','soon','84c49a3fb8d7b606126bf0887aa5f2c1a468ff5fe1c8059310cbe82d1d27ee9f',NULL,'Observed','["compute"]','2027-02-02 01:30:00.000000','2027-02-02 01:45:00.000000','2027-02-02 01:00:00.000000',NULL,'2027-02-02 01:45:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-02T01:30:00Z","end":"2027-02-02T01:45:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.025","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-02T01:30:00Z","end":"2027-02-02T01:45:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
INSERT INTO "agreements" VALUES('0a849607a9cefdf47d8fcf7d36ff7da9','broker','leg-1ccbbb64ddf20e73aace8b27c9b4d389','6addf527d9395b09409258c732197d433be17d790653743c85f328539bc2fc0a',NULL,'Observed','["compute"]','2027-02-21 20:00:00.000000','2027-02-22 00:00:00.000000','2027-02-02 01:00:00.000000',NULL,'2027-02-22 00:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.80","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z"}},"bid":null,"sites":{}}',0,NULL,NULL,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0029');
CREATE TABLE allotments (
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	floor DOUBLE NOT NULL, 
	peak DOUBLE NOT NULL, 
	"each" JSON NOT NULL, 
	over BOOLEAN NOT NULL, 
	phase TEXT NOT NULL, 
	held DOUBLE NOT NULL, 
	delivered DOUBLE NOT NULL, 
	owed DOUBLE NOT NULL, 
	admitted BOOLEAN NOT NULL, 
	ready BOOLEAN NOT NULL, 
	failures INTEGER NOT NULL, 
	retry_at DATETIME, 
	problem TEXT, burst_limit DOUBLE DEFAULT '0' NOT NULL, members JSON, members_changed BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (name), 
	FOREIGN KEY(pool) REFERENCES pools (name), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "allotments" VALUES('qm-b34f1ef9e52cb0b92610ce72','vlans','f5212293657b5b11760001ae94f99398','main','physics','physics','2027-02-01 00:00:00.000000','2027-02-05 04:00:00.000000',2.0,6.0,'{}',0,'provided',6.0,6.0,6.0,1,1,0,NULL,NULL,0.0,'["alice", "carol"]',0);
CREATE TABLE auction_sizes (
	pool TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	size DOUBLE NOT NULL, 
	PRIMARY KEY (pool, since), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "auction_sizes" VALUES('gpus','2026-12-31 06:18:19.636190',6.0);
CREATE TABLE audit_events (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	detail TEXT NOT NULL, project TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_events" VALUES(1,'2026-12-31 06:18:24.038808','local','settings.apply','site','','');
INSERT INTO "audit_events" VALUES(2,'2026-12-31 06:18:19.636190','local','pool.apply','compute','added with 10 nodes','');
INSERT INTO "audit_events" VALUES(3,'2026-12-31 06:18:19.636190','local','pool.apply','gpus','added with 8 gpus','');
INSERT INTO "audit_events" VALUES(4,'2026-12-31 06:18:19.636190','local','pool.apply','hall','added with 2 rooms','');
INSERT INTO "audit_events" VALUES(5,'2026-12-31 06:18:19.636190','local','pool.apply','lab','added with 4 seats','');
INSERT INTO "audit_events" VALUES(6,'2026-12-31 06:18:19.636190','local','pool.apply','storage','added with 100 TiB','');
INSERT INTO "audit_events" VALUES(7,'2026-12-31 06:18:19.636190','local','pool.apply','vlans','added with 10 vlans','');
INSERT INTO "audit_events" VALUES(8,'2026-12-31 06:18:25.831262','local','user.add','alice','tenant','');
INSERT INTO "audit_events" VALUES(9,'2026-12-31 06:18:19.636190','local','bank.deposit','alice','500','');
INSERT INTO "audit_events" VALUES(10,'2026-12-31 06:18:27.198090','local','user.add','bob','tenant','');
INSERT INTO "audit_events" VALUES(11,'2026-12-31 06:18:19.636190','local','bank.deposit','bob','500','');
INSERT INTO "audit_events" VALUES(12,'2026-12-31 06:18:28.878234','local','user.add','broker','broker','');
INSERT INTO "audit_events" VALUES(13,'2026-12-31 06:18:19.636190','local','bank.deposit','broker','500','');
INSERT INTO "audit_events" VALUES(14,'2026-12-31 06:18:19.636190','site','key.create','869bc6ddba1fbcc19bb6b433cfd3da5b76fa2e9ead25b66300537aa23446d11d','','');
INSERT INTO "audit_events" VALUES(15,'2026-12-31 06:18:31.099164','local','user.trust','bob','a993421340975a5847cd4b34ebec122af14a745427527a349a27b04a233402ef','');
INSERT INTO "audit_events" VALUES(16,'2026-12-31 06:18:31.126367','bob','agreement.create','29d401bb3c91cde9d3a41ef0ae9668c1','signed','');
INSERT INTO "audit_events" VALUES(17,'2026-12-31 06:18:31.126367','bob','agreement.terminate','29d401bb3c91cde9d3a41ef0ae9668c1','Not needed','');
INSERT INTO "audit_events" VALUES(18,'2027-01-31 23:00:00.000000','local','project.add','physics','','');
INSERT INTO "audit_events" VALUES(19,'2027-01-31 23:00:00.000000','local','project.join','physics','alice as manager','');
INSERT INTO "audit_events" VALUES(20,'2027-01-31 23:00:00.000000','local','bank.deposit','physics','500','');
INSERT INTO "audit_events" VALUES(21,'2027-01-31 23:00:00.000000','oidc:provider','user.add','carol','subject-1 at https://login.example','');
INSERT INTO "audit_events" VALUES(22,'2027-01-31 23:00:00.000000','oidc:provider','project.join','physics','carol as member','');
INSERT INTO "audit_events" VALUES(23,'2027-01-31 23:00:00.000000','alice','token.create','alice','nightly, for physics, until 2027-05-01T23:00:00Z','');
INSERT INTO "audit_events" VALUES(24,'2027-01-31 23:00:00.000000','alice','console.feed','alice','','');
INSERT INTO "audit_events" VALUES(25,'2026-12-31 06:18:38.663712','alice','user.notices','alice','','');
INSERT INTO "audit_events" VALUES(26,'2027-01-31 23:00:00.000000','alice','subscription.create','68094095bd86228da207f5f913f48eec','','physics');
INSERT INTO "audit_events" VALUES(27,'2027-01-31 23:00:00.000000','alice','agreement.create','f5212293657b5b11760001ae94f99398','enforced','physics');
INSERT INTO "audit_events" VALUES(28,'2027-01-31 23:00:00.000000','alice','agreement.create','0adcc9e8b2cc3ec5e02c89976c690ff3','measured','');
INSERT INTO "audit_events" VALUES(29,'2027-01-31 23:00:00.000000','bob','agreement.create','53a2fe1f655ba6e12b43a437c8615a43','bursty','');
INSERT INTO "audit_events" VALUES(30,'2027-01-31 23:00:00.000000','alice','agreement.create','a99234ddfa5ccd7645103696e9b14590','changed','');
INSERT INTO "audit_events" VALUES(31,'2027-01-31 23:00:00.000000','alice','negotiation.open','d7053c240108d048666340f7fd9381cf','a99234ddfa5ccd7645103696e9b14590','');
INSERT INTO "audit_events" VALUES(32,'2027-01-31 23:00:00.000000','alice','agreement.change','a99234ddfa5ccd7645103696e9b14590','version 2','');
INSERT INTO "audit_events" VALUES(33,'2027-01-31 23:00:00.000000','alice','negotiation.terminate','d7053c240108d048666340f7fd9381cf','','');
INSERT INTO "audit_events" VALUES(34,'2027-01-31 23:00:00.000000','alice','agreement.create','51f08c22755ba294348ba887f5a35541','idle','');
INSERT INTO "audit_events" VALUES(35,'2027-01-31 23:00:00.000000','alice','agreement.create','bb958198e8812220a25752098aec2e78','degraded','');
INSERT INTO "audit_events" VALUES(36,'2027-01-31 23:00:00.000000','bob','agreement.create','155b74927d5567e534aee4ae2da82144','queued','');
INSERT INTO "audit_events" VALUES(37,'2027-01-31 23:00:00.000000','local','maintenance.plan','5aa850f7','5 of compute from 2027-02-09 09:00 UTC to 11:00 UTC Cooling','');
INSERT INTO "audit_events" VALUES(38,'2027-01-31 23:00:00.000000','site','agreement.degraded','bb958198e8812220a25752098aec2e78','The pool "compute" has maintenance. Part "main" is assured of at most 5 nodes from 2027-02-09 09:00 UTC to 11:00 UTC.','');
INSERT INTO "audit_events" VALUES(39,'2027-01-31 23:00:00.000000','alice','agreement.create','e3c24ac20fab64947302bcc912e4e48b','bid, a bid of 0.50 EUR an hour','');
INSERT INTO "audit_events" VALUES(40,'2027-01-31 23:00:00.000000','bob','agreement.create','10cc9be4784a345f49472728eb08f55f','approved','');
INSERT INTO "audit_events" VALUES(41,'2027-01-31 23:00:00.000000','local','agreement.approve','10cc9be4784a345f49472728eb08f55f','','');
INSERT INTO "audit_events" VALUES(42,'2027-02-01 00:00:36.000000','alice','agreement.acquire','f5212293657b5b11760001ae94f99398','3 vlans in main','physics');
INSERT INTO "audit_events" VALUES(43,'2027-02-02 01:00:00.000000','site','pool.calibrate','storage','Calibrated on 15 days of measured demand of 1 part, up to 2027-02-02 01:00 UTC; anything else counts as declared. The forecast for the next week is up to 47.97 TiB.','');
INSERT INTO "audit_events" VALUES(44,'2027-02-02 01:00:00.000000','site','agreement.idle','51f08c22755ba294348ba887f5a35541','Nothing has used it in the pool "lab" for 10 minutes. Unless it is used by 2027-02-02T03:00:00Z, the occurrence under way will be released.','');
INSERT INTO "audit_events" VALUES(45,'2027-02-02 01:00:00.000000','site','agreement.credit','f5212293657b5b11760001ae94f99398','5 EUR for "uptime"','');
INSERT INTO "audit_events" VALUES(46,'2027-02-02 01:00:00.000000','alice','agreement.create','17340af22eb00e3f626f2dbdd4fdc643','soon','physics');
INSERT INTO "audit_events" VALUES(47,'2027-02-02 01:00:00.000000','bob','negotiation.open','f0d8c1afc3e7bc45c74d94beb4e1c1a0','','');
INSERT INTO "audit_events" VALUES(48,'2027-02-02 01:00:00.000000','bob','ticket.issue','fb2782547987b7cea2f59de590470975','to bob','');
INSERT INTO "audit_events" VALUES(49,'2027-02-02 01:00:00.000000','bob','negotiation.terminate','f0d8c1afc3e7bc45c74d94beb4e1c1a0','','');
INSERT INTO "audit_events" VALUES(50,'2027-02-02 01:00:00.000000','broker','negotiation.open','192647c5b5f26b37ad0bca8058007814','','');
INSERT INTO "audit_events" VALUES(51,'2027-02-02 01:00:00.000000','broker','agreement.create','0a849607a9cefdf47d8fcf7d36ff7da9','leg-1ccbbb64ddf20e73aace8b27c9b4d389','');
INSERT INTO "audit_events" VALUES(52,'2027-02-02 01:00:00.000000','broker','agreement.renew','0a849607a9cefdf47d8fcf7d36ff7da9','until 2027-02-22T00:00:00Z','');
INSERT INTO "audit_events" VALUES(53,'2027-02-02 01:00:00.000000','broker','negotiation.terminate','192647c5b5f26b37ad0bca8058007814','','');
INSERT INTO "audit_events" VALUES(54,'2027-02-02 01:00:00.000000','broker','negotiation.open','469f6a5a1f1fa8037516dcc31e328ac0','','');
INSERT INTO "audit_events" VALUES(55,'2026-12-31 06:19:03.422416','local','settings.apply','site','','');
INSERT INTO "audit_events" VALUES(56,'2027-02-02 01:00:00.000000','local','pool.apply','a100','added with 4 gpus','');
INSERT INTO "audit_events" VALUES(57,'2027-02-02 01:00:00.000000','local','pool.apply','cluster','added with 2 nodes','');
INSERT INTO "audit_events" VALUES(58,'2027-02-02 01:00:00.000000','reconciler','health.lower','health-858bd2d3','1 of cluster from 2027-02-02 01:00 UTC to 2027-02-03 00:00 UTC Cluster: node2 is drained','');
INSERT INTO "audit_events" VALUES(59,'2027-02-02 01:00:00.000000','reconciler','health.lower','health-42a12d09','2 of cluster from 2027-02-03 00:00 UTC to 02:00 UTC Cluster: reservation fans, node2 is drained','');
INSERT INTO "audit_events" VALUES(60,'2027-02-02 01:00:00.000000','reconciler','health.lower','health-ca418af5','1 of cluster from 2027-02-03 02:00 UTC on Cluster: node2 is drained','');
CREATE TABLE best_effort (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	pool TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	"end" DATETIME NOT NULL, 
	unit_hours DOUBLE NOT NULL, 
	price TEXT, 
	currency TEXT, 
	PRIMARY KEY (agreement, part, start), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "best_effort" VALUES('f5212293657b5b11760001ae94f99398','main','2027-02-01 01:00:36.000000','vlans','physics','2027-02-01 02:00:00.000000',2.97,'0.0297','EUR');
INSERT INTO "best_effort" VALUES('f5212293657b5b11760001ae94f99398','main','2027-02-01 02:00:00.000000','vlans','physics','2027-02-02 00:00:00.000000',88.0,'0.8800','EUR');
INSERT INTO "best_effort" VALUES('f5212293657b5b11760001ae94f99398','main','2027-02-02 00:00:00.000000','vlans','physics','2027-02-02 01:00:00.000000',4.0,'0.04','EUR');
INSERT INTO "best_effort" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','main','2027-02-01 06:47:16.363636','storage','alice','2027-02-02 00:00:00.000000',3.44242424244444464418e+02,'3.442424','EUR');
INSERT INTO "best_effort" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','main','2027-02-02 00:00:00.000000','storage','alice','2027-02-02 01:00:00.000000',20.0,'0.20','EUR');
CREATE TABLE bids (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	"end" DATETIME NOT NULL, 
	PRIMARY KEY (agreement), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "bids" VALUES('e3c24ac20fab64947302bcc912e4e48b','gpus','0.50','2027-02-05 04:00:00.000000');
CREATE TABLE browser_keys (
	digest TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	account TEXT NOT NULL, 
	password_mark TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, project TEXT, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
INSERT INTO "browser_keys" VALUES('16fa60fe4deacf9b6c7d5439e954c03686666030e21a557d67127d8328f087ee','feed','alice','53c169f14020af458dc6ba9e8f93fd8ec1f6b00e3ecee451935d1cee2e53157e','2037-01-28 23:00:00.000000',NULL);
CREATE TABLE burst_states (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (agreement, part, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "burst_states" VALUES('f5212293657b5b11760001ae94f99398','main','vlans','{"tenant":"physics","at":1801530000000000,"buckets":{"4d3f013dc79f0369":{"at":1801530000000000,"widths":[4.0],"shares":[0.01],"balances":[-2700.0],"spending":0,"is_dry":true}},"stamp":"(100486684178569, datetime.datetime(2027, 2, 5, 4, 0, tzinfo=datetime.timezone.utc))","due":1801530060000000,"floor":2.0,"each":{},"period_end":1801800000000000,"measured":4.0,"used":4.0,"acquired":3.0,"refused":0.0,"waiting":[],"is_stated":true,"is_stale":false,"assured":0.0,"limit":4.0,"granted":4.0,"served":4.0,"owed":0.0,"unseen":null,"protected":[],"reclaim_at":null,"barred":null,"checked_at":1801530000000000,"unpaid":-36.000000000000455,"unbilled":"0.0000","borrowed_at":1801447200000000,"billed_at":1801530000000000}');
INSERT INTO "burst_states" VALUES('53a2fe1f655ba6e12b43a437c8615a43','main','compute','{"tenant":"bob","at":1801530000000000,"buckets":{"0e7dab1e9550067b":{"at":1801530000000000,"widths":[9.0],"shares":[0.001],"balances":[90.0],"spending":1,"is_dry":false}},"stamp":"(148490204841640, datetime.datetime(2027, 2, 5, 4, 0, tzinfo=datetime.timezone.utc))","due":1801530360000000,"floor":1.0,"each":{},"period_end":1801800000000000,"measured":0.0,"used":0.0,"acquired":0.0,"refused":9.0,"waiting":[[1801530000000000,9.0]],"is_stated":true,"is_stale":false,"assured":9.0,"limit":0.0,"granted":0.0,"served":0.0,"owed":9.0,"unseen":null,"protected":[],"reclaim_at":null,"barred":null,"checked_at":0,"unpaid":-810.0000000000001,"unbilled":"0","borrowed_at":null,"billed_at":0}');
CREATE TABLE calibrations (
	pool TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "calibrations" VALUES('storage','{"forecast":{"as_of":"2027-02-02T01:00:00Z","time_zone":"UTC","steps":[{"lead":"PT0S","hourly":[44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835,44.419635111125835]},{"lead":"P2D","hourly":[47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591,47.97320592001591]},{"lead":"P8D","hourly":[49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094,49.74999132446094]},{"lead":"P16D","hourly":[51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965,51.526776728905965]},{"lead":"P32D","hourly":[53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351,53.303562133351]}],"measured":"P15DT1H","missed":0.06925207756232687},"members":[["0adcc9e8b2cc3ec5e02c89976c690ff3","main"]],"assurance":0.99,"made_at":"2027-02-02T01:00:00Z","has_lapsed":false}');
CREATE TABLE certificates (
	fingerprint TEXT NOT NULL, 
	serial TEXT NOT NULL, 
	account TEXT NOT NULL, 
	pem TEXT NOT NULL, thumbprint TEXT DEFAULT '' NOT NULL, key_identifier TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (fingerprint), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
INSERT INTO "certificates" VALUES('a993421340975a5847cd4b34ebec122af14a745427527a349a27b04a233402ef','578312458749305047007514407302577099097080302045','bob','-----BEGIN CERTIFICATE-----
MIIDqDCCAhCgAwIBAgIUZUxtcqzFeEGovCiYwcVwmfwDid0wDQYJKoZIhvcNAQEL
BQAwDjEMMAoGA1UEAwwDYm9iMB4XDTE5MTIzMTAwMDAwMFoXDTQ5MTIyNDAwMDAw
MFowDjEMMAoGA1UEAwwDYm9iMIIBojANBgkqhkiG9w0BAQEFAAOCAY8AMIIBigKC
AYEA3l1hWsWk8oJAE1nLKf13m2EnP/Ai/6Co1mHH/lv5bpW+lBOsZejKxdTW7MVL
eITYYxjok1zJniiW9xjiPW/odtYHdRYbl3Ef9jXR9/XOGmk1cNw6ITT4CjhL6rMv
AUOQ7aNe1xlCfPToqZbGIEDH7BwNFqJUugRDCTxHAtqyIU7E1COWi9KYd9lcvwwQ
WE8nz/1IDrDHbdfce1q3xlQ5jqPnmUWMsbZQtJU11qDAMrcpEXOc5G+IoImbw/px
vn5yZyVjvD0dyXuwrfjHf0QOlfv/IDmsz0ojPO1P2weT47iCFP3tIUqyGEqlW4KK
JjbAk01UdZkqgjKovg1zneLdYvjVEMhIHWlc4bbkqEnSLFzZJqxsYMBawKdv9p96
A5hHElw58n2vP8xFWY81XIzBtQH7/GzoyaLwHrvPozVCFXDjo2/VfIzpzasYw187
9MvYA2kdJkd7Xbz/ypR3HqoqWkFoo4LuOWjLC4nPBwtB8zL4H1ojD2bFsEJfo/Qa
85qFAgMBAAEwDQYJKoZIhvcNAQELBQADggGBAAj6q/vC0zFN16yfEeAobfDxlQQO
8U/B6KtFQz1orsYjmRrdPGWL9gIqNf+dUhmQeolnqhG2O088sq0GOPVvD9zrGRDz
lZFtud77bRQ1huHA/Zy2uc2Iawnt+RVwFP4KwN0xy0eJEZMDCQ0PvjRQMhwZGbbX
sCbTnzNJsm+7DJxOiWa9lOHtf23gK+ELTbTE0mRPahooyy49ECdxTnE2HZ+/z+fO
hBCIOBlytbjjn1K1jMrOALkQz5btDlRfjjhVh9qXbVH+hKnTj0udlqOivYri2L6X
Q5/qz6jTqDLWY1t2FV9/AMhsi8qcsRnp61DuBco9LTDECSDiucYyMspDTSRD0sPa
vllNgWawCLaeEjkT7SVUVvYmggdz20S3TL3iueJ2ARmzkNQ4yBmyVG+5+bxWNUhD
xGSSxTJnP23Hv9/APZBV5jK6S8qUeTKRhIUdnOP6EtLA85tRySW3khL+zJa8QRwp
qT6nRr1cCsuHM+e/QNolqbbqXD359QFIh65q2g==
-----END CERTIFICATE-----
','3d1ec26b5edaedc8b0bda39e79f8710092825193','134529c678d1d9ef5421718401335e9413618540');
CREATE TABLE charges (
	subject TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (subject), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "charges" VALUES('f5212293657b5b11760001ae94f99398','physics','2027-02-01 00:01:48.000000','{"amount":"2.04","basis":{"rates":{"main":{"amount":"0.01","off_peak":null,"flat":false,"units":"vlans","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','alice','2027-03-14 16:00:00.000000','{"amount":"103.00","basis":{"rates":{"main":{"amount":"0.01","off_peak":null,"flat":false,"units":"TiB","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-03-14T16:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('53a2fe1f655ba6e12b43a437c8615a43','bob','2027-02-05 04:00:00.000000','{"amount":"10.09","basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('a99234ddfa5ccd7645103696e9b14590','alice','2027-02-05 04:00:00.000000','{"amount":"50.00","basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('51f08c22755ba294348ba887f5a35541','alice','2027-02-05 04:00:00.000000','{"amount":"0.00","basis":{"rates":{"main":{"amount":"0","off_peak":null,"flat":false,"units":"seats","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('bb958198e8812220a25752098aec2e78','alice','2027-02-09 16:00:00.000000','{"amount":"6.40","basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0.60","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('e3c24ac20fab64947302bcc912e4e48b','alice','2027-02-05 04:00:00.000000','{"amount":"50.00","basis":{"rates":{"main":{"amount":"0.50","off_peak":null,"flat":true,"units":"units","assurance":1.0}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('10cc9be4784a345f49472728eb08f55f','bob','2027-02-13 13:00:00.000000','{"amount":"0.00","basis":{"rates":{"main":{"amount":"0","off_peak":null,"flat":false,"units":"rooms","assurance":0.99}},"start":"2027-02-13T12:00:00Z","end":"2027-02-13T13:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0.00","free_until":"2027-01-31T23:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('17340af22eb00e3f626f2dbdd4fdc643','physics','2027-02-02 01:45:00.000000','{"amount":"0.025","basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-02T01:30:00Z","end":"2027-02-02T01:45:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0","free_until":"2027-02-02T01:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('9997ad754125bae545178fdd3b53edfb','bob','2027-02-02 01:05:00.000000','{"offers":{"site-6a1763dcc276":["0.10","2027-02-02T01:05:00Z"]}}');
INSERT INTO "charges" VALUES('0a849607a9cefdf47d8fcf7d36ff7da9','broker','2027-02-22 00:00:00.000000','{"amount":"0.80","basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z"},"is_periodic":false,"escrowed":"0","pending":false,"waived":"0.00","free_until":"2027-02-02T01:30:00Z","is_binding":true,"shortened_at":null}');
INSERT INTO "charges" VALUES('469f6a5a1f1fa8037516dcc31e328ac0','broker','2027-02-02 01:05:00.000000','{"offers":{"site-d7fed2790e2d":["0.10","2027-02-02T01:05:00Z"]}}');
CREATE TABLE contacts (
	person TEXT NOT NULL, 
	address TEXT, 
	address_is_chosen BOOLEAN NOT NULL, 
	channel TEXT, 
	timezone TEXT, 
	kinds_off JSON NOT NULL, 
	PRIMARY KEY (person), 
	FOREIGN KEY(person) REFERENCES accounts (name)
);
INSERT INTO "contacts" VALUES('carol','carol@north.example',0,NULL,NULL,'[]');
INSERT INTO "contacts" VALUES('alice','alice@north.example',1,NULL,'Europe/Berlin','[]');
CREATE TABLE credits (
	agreement TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	term TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	currency TEXT NOT NULL, 
	PRIMARY KEY (agreement, at, term), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "credits" VALUES('f5212293657b5b11760001ae94f99398','2027-02-02 00:00:00.000000','uptime','5','EUR');
CREATE TABLE degradations (
	id INTEGER NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	replaced_at DATETIME, 
	stamp BIGINT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "degradations" VALUES(1,'bb958198e8812220a25752098aec2e78','main','compute',NULL,NULL,'{"part":"main","pool":"compute","since":"2027-01-31T23:00:00Z","cause":"The pool \"compute\" has maintenance.","cuts":[{"start":"2027-02-09T09:00:00Z","end":"2027-02-09T11:00:00Z","left":5.0}],"alternatives":[{"part":{"name":"main","pool":"compute","start":"2027-02-09T11:00:00Z","end":"2027-02-09T19:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":8.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null},"description":"Starts 3 hours later: from 2027-02-09 11:00 UTC to 19:00 UTC."},{"part":{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null},"description":"5 nodes instead of 8."},{"part":{"name":"main","pool":"compute","start":"2027-02-09T01:00:00Z","end":"2027-02-09T09:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":8.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null},"description":"Starts 7 hours earlier: from 2027-02-09 01:00 UTC to 09:00 UTC."},{"part":{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T20:48:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null},"description":"The same work on 5 nodes instead of 8: from 2027-02-09 08:00 UTC to 20:48 UTC."}]}');
CREATE TABLE enforced_pools (
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	setup TEXT NOT NULL, 
	retiring BOOLEAN NOT NULL, 
	since DATETIME NOT NULL, 
	planned_at DATETIME NOT NULL, 
	checked_at DATETIME, 
	problem TEXT, 
	PRIMARY KEY (name), 
	FOREIGN KEY(name) REFERENCES pools (name)
);
INSERT INTO "enforced_pools" VALUES('vlans','{"name":"vlans","capacity":10.0,"units":"vlans","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}','{"identities":{},"clean_up_time":"PT0S","clean_up_command":[],"clean_up_limit":"PT5M","kind":"webhook","url":"https://switch.example","secret_file":"/etc/quartermaster/hook.secret"}',0,'2026-12-31 06:18:24.038808','2027-02-02 01:00:00.000000','2027-02-02 01:00:00.000000',NULL);
CREATE TABLE idle_notices (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	given_at DATETIME NOT NULL, 
	release_at DATETIME NOT NULL, 
	PRIMARY KEY (agreement, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "idle_notices" VALUES('51f08c22755ba294348ba887f5a35541','lab','2027-02-02 01:00:00.000000','2027-02-02 03:00:00.000000');
CREATE TABLE lapses (
	id BIGINT NOT NULL, 
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	owed DOUBLE NOT NULL, 
	delivered DOUBLE NOT NULL, cause TEXT DEFAULT 'back_end' NOT NULL, replayed BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "lapses" VALUES(6738467206308820654,'f5212293657b5b11760001ae94f99398','vlans','main','2027-02-01 00:01:12.000000','2027-02-01 00:36:00.000000',5.0,1.0,'back_end',0);
INSERT INTO "lapses" VALUES(6944203180317267895,'53a2fe1f655ba6e12b43a437c8615a43','compute','main','2027-02-02 01:00:00.000000',NULL,10.0,1.0,'capacity',0);
CREATE TABLE ledger_changes (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	entry_id BIGINT NOT NULL, 
	PRIMARY KEY (pool, version), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "ledger_changes" VALUES('gpus',1,3017682319037403429);
INSERT INTO "ledger_changes" VALUES('compute',1,8051398482070346412);
INSERT INTO "ledger_changes" VALUES('compute',2,8051398482070346412);
INSERT INTO "ledger_changes" VALUES('vlans',1,8828281656237193353);
INSERT INTO "ledger_changes" VALUES('storage',1,3424573085012500740);
INSERT INTO "ledger_changes" VALUES('compute',3,3700418534043125416);
INSERT INTO "ledger_changes" VALUES('compute',4,2817368083599253253);
INSERT INTO "ledger_changes" VALUES('compute',5,2817368083599253253);
INSERT INTO "ledger_changes" VALUES('compute',6,7305870859775198901);
INSERT INTO "ledger_changes" VALUES('compute',7,5389401935814290921);
INSERT INTO "ledger_changes" VALUES('compute',8,5389401935814290921);
INSERT INTO "ledger_changes" VALUES('compute',9,7305870859775198901);
INSERT INTO "ledger_changes" VALUES('compute',10,6045204738053276514);
INSERT INTO "ledger_changes" VALUES('lab',1,2566363442675319551);
INSERT INTO "ledger_changes" VALUES('compute',11,5329948535540913740);
INSERT INTO "ledger_changes" VALUES('compute',12,2585174341827186981);
INSERT INTO "ledger_changes" VALUES('compute',13,5329948535540913740);
INSERT INTO "ledger_changes" VALUES('gpus',2,2944501650753990210);
INSERT INTO "ledger_changes" VALUES('hall',1,1511374697690343495);
INSERT INTO "ledger_changes" VALUES('hall',2,1511374697690343495);
INSERT INTO "ledger_changes" VALUES('storage',2,-1);
INSERT INTO "ledger_changes" VALUES('compute',14,2984975491455999033);
INSERT INTO "ledger_changes" VALUES('compute',15,782549389334784102);
INSERT INTO "ledger_changes" VALUES('compute',16,782549389334784102);
INSERT INTO "ledger_changes" VALUES('compute',17,82672315317457178);
INSERT INTO "ledger_changes" VALUES('compute',18,3264577850989017640);
INSERT INTO "ledger_changes" VALUES('compute',19,1625485902535518543);
INSERT INTO "ledger_changes" VALUES('cluster',1,665092422438800998);
INSERT INTO "ledger_changes" VALUES('cluster',2,8735488191464362046);
INSERT INTO "ledger_changes" VALUES('cluster',3,6167992712826996690);
CREATE TABLE ledger_entries (
	id BIGINT NOT NULL, 
	pool TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	slot TEXT, 
	expires_at DATETIME, 
	part TEXT NOT NULL, calibrated BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "ledger_entries" VALUES(3017682319037403429,'gpus','maintenance/auction/gpus','',NULL,NULL,'{"name":"main","pool":"gpus","start":"2026-12-31T06:18:19.636190Z","end":null,"intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(8828281656237193353,'vlans','f5212293657b5b11760001ae94f99398','physics',NULL,'2027-02-05 04:00:00.000000','{"name":"main","pool":"vlans","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[2.0,0.99],[6.0,0.01]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(3424573085012500740,'storage','0adcc9e8b2cc3ec5e02c89976c690ff3','alice',NULL,'2027-03-14 16:00:00.000000','{"name":"main","pool":"storage","start":"2027-02-01T00:00:00Z","end":"2027-03-14T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[10.0,0.99],[40.0,0.01]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',1);
INSERT INTO "ledger_entries" VALUES(3700418534043125416,'compute','53a2fe1f655ba6e12b43a437c8615a43','bob',NULL,'2027-02-05 04:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"points":[[1.0,0.999],[10.0,0.001]],"kind":"pmf"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(6045204738053276514,'compute','a99234ddfa5ccd7645103696e9b14590','alice',NULL,'2027-02-05 04:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(2566363442675319551,'lab','51f08c22755ba294348ba887f5a35541','alice',NULL,'2027-02-05 04:00:00.000000','{"name":"main","pool":"lab","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(5329948535540913740,'compute','bb958198e8812220a25752098aec2e78','alice',NULL,'2027-02-09 16:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":8.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(2585174341827186981,'compute','maintenance/5aa850f7','',NULL,'2027-02-09 11:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-09T09:00:00Z","end":"2027-02-09T11:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(2944501650753990210,'gpus','e3c24ac20fab64947302bcc912e4e48b','alice',NULL,'2027-02-05 04:00:00.000000','{"name":"main","pool":"gpus","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":0.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(1511374697690343495,'hall','10cc9be4784a345f49472728eb08f55f','bob',NULL,'2027-02-13 13:00:00.000000','{"name":"main","pool":"hall","start":"2027-02-13T12:00:00Z","end":"2027-02-13T13:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(2984975491455999033,'compute','17340af22eb00e3f626f2dbdd4fdc643','physics',NULL,'2027-02-02 01:45:00.000000','{"name":"main","pool":"compute","start":"2027-02-02T01:30:00Z","end":"2027-02-02T01:45:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(82672315317457178,'compute','9997ad754125bae545178fdd3b53edfb/site-6a1763dcc276','bob','9997ad754125bae545178fdd3b53edfb','2027-02-02 01:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(3264577850989017640,'compute','0a849607a9cefdf47d8fcf7d36ff7da9','broker',NULL,'2027-02-22 00:00:00.000000','{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(1625485902535518543,'compute','469f6a5a1f1fa8037516dcc31e328ac0/site-d7fed2790e2d','broker','469f6a5a1f1fa8037516dcc31e328ac0','2027-02-02 01:05:00.000000','{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(665092422438800998,'cluster','maintenance/health-858bd2d3','',NULL,'2027-02-03 00:00:00.000000','{"name":"main","pool":"cluster","start":"2027-02-02T01:00:00Z","end":"2027-02-03T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(8735488191464362046,'cluster','maintenance/health-42a12d09','',NULL,'2027-02-03 02:00:00.000000','{"name":"main","pool":"cluster","start":"2027-02-03T00:00:00Z","end":"2027-02-03T02:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
INSERT INTO "ledger_entries" VALUES(6167992712826996690,'cluster','maintenance/health-ca418af5','',NULL,NULL,'{"name":"main","pool":"cluster","start":"2027-02-03T02:00:00Z","end":null,"intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}',0);
CREATE TABLE ledger_snapshots (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "ledger_snapshots" VALUES('compute',19,X'7B2273616C74223A20353330373232373036363831393438313734342C20227A6F6E6573223A205B22555443225D2C20226261736973223A202263396663326632313366306130346432646135356430326536396566613766376235376434383263373834623237663964303539313235336131633063643438222C20226C616E6573223A205B5B5B6E756C6C2C2022555443222C2066616C73652C2022225D2C205B6E756C6C2C2022555443222C20747275652C2022225D5D5D2C202263616C69627261746564223A205B5D7D0A934E554D5059010076007B276465736372273A20273C6938272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028362C2035292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200AA886E9110D875A33000000000000000000C0486F6666060000D0F440BA660600000000000000000062832C2EAEE1E453000000000000000000C0486F6666060000D0F440BA6606000100000000000000255110F75D62E0230000000000000000008434E90E67060000CC5B961067060003000000000000004C96072CF4C7F749000000000000000000E0A0120E67060000003EC7146706000700000000000000395C7BF764C36C2900000000000000000096FDCE7B660600007FA2047C660600080000000000000028FACE4D421C4E2D00000000000000000010A5870968060000A0F3E10C6806000A00000000000000934E554D5059010076007B276465736372273A20273C6938272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028312C2032292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A06000000000000000000000000000000934E554D5059010076007B276465736372273A20273C6938272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028322C2035292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A1A91416308B6250100000000000000000000F9B5B567060000A48C8CB667060009000000000000004FE908F0D0E28E160000000000000000002051595D68060000C4E42F5E6806000B00000000000000934E554D5059010076007B276465736372273A20273C6938272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028312C2032292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A02000000000000000000000000000000');
CREATE TABLE legs (
	id TEXT NOT NULL, 
	booking TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement_id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	until DATETIME, 
	problem TEXT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE maintenance_windows (
	"key" TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	amount DOUBLE, 
	reason TEXT NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "maintenance_windows" VALUES('5aa850f7','compute','2027-02-09 09:00:00.000000','2027-02-09 11:00:00.000000',5.0,'Cooling');
INSERT INTO "maintenance_windows" VALUES('health-858bd2d3','cluster','2027-02-02 01:00:00.000000','2027-02-03 00:00:00.000000',1.0,'Cluster: node2 is drained');
INSERT INTO "maintenance_windows" VALUES('health-42a12d09','cluster','2027-02-03 00:00:00.000000','2027-02-03 02:00:00.000000',2.0,'Cluster: reservation fans, node2 is drained');
INSERT INTO "maintenance_windows" VALUES('health-ca418af5','cluster','2027-02-03 02:00:00.000000',NULL,1.0,'Cluster: node2 is drained');
CREATE TABLE measured_spans (
	pool TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME NOT NULL, 
	PRIMARY KEY (pool, start), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "measured_spans" VALUES('vlans','2027-02-01 00:00:00.000000','2027-02-01 00:01:48.000000');
INSERT INTO "measured_spans" VALUES('vlans','2027-02-01 02:00:00.000000','2027-02-01 02:01:48.000000');
CREATE TABLE member_subscriptions (
	subscription TEXT NOT NULL, 
	member TEXT NOT NULL, 
	PRIMARY KEY (subscription), 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key") ON DELETE CASCADE, 
	FOREIGN KEY(member) REFERENCES accounts (name)
);
INSERT INTO "member_subscriptions" VALUES('68094095bd86228da207f5f913f48eec','alice');
CREATE TABLE memberships (
	project TEXT NOT NULL, 
	member TEXT NOT NULL, 
	role TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (project, member), 
	FOREIGN KEY(project) REFERENCES accounts (name), 
	FOREIGN KEY(member) REFERENCES accounts (name)
);
INSERT INTO "memberships" VALUES('physics','alice','manager','command');
INSERT INTO "memberships" VALUES('physics','carol','member','provider');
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
INSERT INTO "negotiations" VALUES('d7053c240108d048666340f7fd9381cf','alice','2027-01-31 23:00:00.000000','a99234ddfa5ccd7645103696e9b14590',1,'site-9ac136f9de74','changed');
INSERT INTO "negotiations" VALUES('f0d8c1afc3e7bc45c74d94beb4e1c1a0','bob','2027-02-02 01:00:00.000000',NULL,1,'site-6a1763dcc276',NULL);
INSERT INTO "negotiations" VALUES('9997ad754125bae545178fdd3b53edfb','bob','2027-02-02 01:05:00.000000',NULL,0,NULL,NULL);
INSERT INTO "negotiations" VALUES('192647c5b5f26b37ad0bca8058007814','broker','2027-02-02 01:00:00.000000',NULL,1,NULL,NULL);
INSERT INTO "negotiations" VALUES('469f6a5a1f1fa8037516dcc31e328ac0','broker','2027-02-02 02:05:00.000000',NULL,1,NULL,NULL);
CREATE TABLE node_health (
	pool TEXT NOT NULL, 
	health TEXT NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "node_health" VALUES('cluster','{"first_seen":"2027-02-02T00:00:00Z","changed_at":"2027-02-02T01:00:00Z","nodes":{"node1":1.0,"node2":1.0},"outages":{"node2":{"state":"drained","since":"2027-02-02T00:54:00Z"}},"maintenance":{"fans":{"name":"fans","start":"2027-02-03T00:00:00Z","end":"2027-02-03T02:00:00Z","nodes":["node1"]}},"changing_nodes":{"node2":"2027-02-02T01:00:00Z"},"changing_maintenance":{}}');
CREATE TABLE notice_occasions (
	name TEXT NOT NULL, 
	told_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "notice_occasions" VALUES('f5212293657b5b11760001ae94f99398 degraded 2027-02-01','2027-02-01 00:01:48.000000');
INSERT INTO "notice_occasions" VALUES('f5212293657b5b11760001ae94f99398 at-risk 2027-02-01','2027-02-01 00:01:48.000000');
INSERT INTO "notice_occasions" VALUES('53a2fe1f655ba6e12b43a437c8615a43 degraded 2027-02-02','2027-02-02 01:00:00.000000');
INSERT INTO "notice_occasions" VALUES('53a2fe1f655ba6e12b43a437c8615a43 at-risk 2027-02-02','2027-02-02 01:00:00.000000');
CREATE TABLE oidc_subjects (
	issuer TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	account TEXT NOT NULL, 
	former_role TEXT, 
	PRIMARY KEY (issuer, subject), 
	UNIQUE (account), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
INSERT INTO "oidc_subjects" VALUES('https://login.example','subject-1','carol',NULL);
CREATE TABLE outbox (
	id BIGINT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "outbox" VALUES(2855297049499954955,'2027-01-31 23:00:00.000000',0,'{"to":{"address":"https://shop.example/decisions","parameters":[]},"agreement_key":"10cc9be4784a345f49472728eb08f55f","agreement_id":"approved","accepted":true,"reason":null,"kind":"decision"}');
CREATE TABLE outbox_notices (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	subscription TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key")
);
INSERT INTO "outbox_notices" VALUES(1,'68094095bd86228da207f5f913f48eec','2027-02-01 00:01:48.000000',0,'{"to":{"address":"https://shop.example/hooks","parameters":[]},"notice":{"id":"urn:uuid:b594c380-8215-49cf-ba1a-a51304fef7c4","subscription":"68094095bd86228da207f5f913f48eec","event":"Shortfall","at":"2027-02-01T00:01:48Z","agreement_key":"f5212293657b5b11760001ae94f99398","agreement_id":"enforced","state":"Observed","detail":"Part \"main\" has had 1 of the 5 vlans that it is assured of since 2027-02-01T00:01:12Z. Its back end did not deliver."}}');
INSERT INTO "outbox_notices" VALUES(2,'68094095bd86228da207f5f913f48eec','2027-02-02 01:00:00.000000',0,'{"to":{"address":"https://shop.example/hooks","parameters":[]},"notice":{"id":"urn:uuid:5277180c-0929-426c-b0fd-daed50458b40","subscription":"68094095bd86228da207f5f913f48eec","event":"Expiring","at":"2027-02-02T01:00:00Z","agreement_key":"17340af22eb00e3f626f2dbdd4fdc643","agreement_id":"soon","state":"Observed","detail":"It ends at 2027-02-02T01:45:00Z."}}');
CREATE TABLE outbox_personal (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	route TEXT NOT NULL, 
	person TEXT NOT NULL, 
	queued_at DATETIME NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	sent_at DATETIME, 
	document TEXT NOT NULL
);
INSERT INTO "outbox_personal" VALUES(1,'mail','alice','2027-01-31 23:00:00.000000','2027-01-31 23:00:00.000000',0,NULL,'{"kind":"degraded","at":"2027-01-31T23:00:00Z","tenant":"alice","agreement_key":"bb958198e8812220a25752098aec2e78","title":"degraded","headline":"is degraded","text":"The pool \"compute\" has maintenance. Part \"main\" is assured of at most 5 nodes from 2027-02-09 09:00 UTC to 11:00 UTC."}');
INSERT INTO "outbox_personal" VALUES(2,'mail','alice','2027-02-01 00:01:48.000000','2027-02-01 00:01:48.000000',0,NULL,'{"kind":"degraded","at":"2027-02-01T00:01:48Z","tenant":"physics","agreement_key":"f5212293657b5b11760001ae94f99398","title":"enforced","headline":"gets less than promised","text":"Part \"main\" has had 1 of the 5 vlans that it is assured of since 2027-02-01T00:01:12Z. Its back end did not deliver."}');
INSERT INTO "outbox_personal" VALUES(3,'mail','carol','2027-02-01 00:01:48.000000','2027-02-01 00:01:48.000000',0,NULL,'{"kind":"degraded","at":"2027-02-01T00:01:48Z","tenant":"physics","agreement_key":"f5212293657b5b11760001ae94f99398","title":"enforced","headline":"gets less than promised","text":"Part \"main\" has had 1 of the 5 vlans that it is assured of since 2027-02-01T00:01:12Z. Its back end did not deliver."}');
INSERT INTO "outbox_personal" VALUES(4,'mail','alice','2027-02-02 01:00:00.000000','2027-02-02 01:00:00.000000',0,NULL,'{"kind":"unused","at":"2027-02-02T01:00:00Z","tenant":"alice","agreement_key":"51f08c22755ba294348ba887f5a35541","title":"idle","headline":"is idle and will be released","text":"Nothing has used it in the pool \"lab\" for 10 minutes. Unless it is used by 2027-02-02T03:00:00Z, the occurrence under way will be released."}');
CREATE TABLE overloads (
	id BIGINT NOT NULL, 
	pool TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	share DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "overloads" VALUES(6778854892728688792,'cluster','The pool "cluster" has nodes out of service.','2027-02-02 01:00:00.000000','2027-02-03 00:00:00.000000',1.0);
INSERT INTO "overloads" VALUES(1099945555386805178,'cluster','The pool "cluster" has nodes out of service.','2027-02-03 00:00:00.000000','2027-02-03 02:00:00.000000',1.0);
INSERT INTO "overloads" VALUES(4879871564728664736,'cluster','The pool "cluster" has nodes out of service.','2027-02-03 02:00:00.000000',NULL,1.0);
CREATE TABLE passed_offers (
	negotiation TEXT NOT NULL, 
	id TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (negotiation, id), 
	FOREIGN KEY(negotiation) REFERENCES negotiations ("key")
);
CREATE TABLE peers (
	name TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE pool_bursts (
	pool TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "pool_bursts" VALUES('vlans',12,'{"protected":{},"best_effort":{"":4.0},"debts":{},"seen_at":1801530000000000,"used":6.0,"meter_problem":null,"measured_since":1801530000000000}');
INSERT INTO "pool_bursts" VALUES('compute',1,'{"protected":{},"best_effort":{},"debts":{},"seen_at":1801530000000000,"used":6.0,"meter_problem":null,"measured_since":1801530000000000}');
CREATE TABLE pools (
	name TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	removed BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "pools" VALUES('compute','{"name":"compute","capacity":10.0,"units":"nodes","assurance":0.99,"correlation":0.25,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":"P60D"},"approval":false,"grace":"PT10M"}',19,0);
INSERT INTO "pools" VALUES('gpus','{"name":"gpus","capacity":8.0,"units":"gpus","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',2,0);
INSERT INTO "pools" VALUES('hall','{"name":"hall","capacity":2.0,"units":"rooms","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":true,"grace":"PT5M"}',2,0);
INSERT INTO "pools" VALUES('lab','{"name":"lab","capacity":4.0,"units":"seats","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',1,0);
INSERT INTO "pools" VALUES('storage','{"name":"storage","capacity":100.0,"units":"TiB","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',2,0);
INSERT INTO "pools" VALUES('vlans','{"name":"vlans","capacity":10.0,"units":"vlans","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',1,0);
INSERT INTO "pools" VALUES('a100','{"name":"a100","capacity":4.0,"units":"gpus","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',0,0);
INSERT INTO "pools" VALUES('cluster','{"name":"cluster","capacity":2.0,"units":"nodes","assurance":0.99,"correlation":null,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}',3,0);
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
INSERT INTO "proposals" VALUES('d7053c240108d048666340f7fd9381cf','1b3ad09e2987ea76',1,0,'alice',1801436400000000,NULL,'{"id":"1b3ad09e2987ea76","counter_to":"changed","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"changed","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":null,"sites":{}}');
INSERT INTO "proposals" VALUES('d7053c240108d048666340f7fd9381cf','site-9ac136f9de74',1,1,'alice',1801436400000000,NULL,'{"id":"site-9ac136f9de74","counter_to":"1b3ad09e2987ea76","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":5.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"changed","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-01-31T23:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"50.00","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-01T00:00:00Z","end":"2027-02-05T04:00:00Z"}},"sites":{}}');
INSERT INTO "proposals" VALUES('f0d8c1afc3e7bc45c74d94beb4e1c1a0','9c80a7c77ab404ef',1,0,'bob',1801530000000000,NULL,'{"id":"9c80a7c77ab404ef","counter_to":"compute","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"a7c3fa4048d5a39c","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":null,"sites":{}}');
INSERT INTO "proposals" VALUES('f0d8c1afc3e7bc45c74d94beb4e1c1a0','site-6a1763dcc276',1,1,'bob',1801530000000000,NULL,'{"id":"site-6a1763dcc276","counter_to":"9c80a7c77ab404ef","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"a7c3fa4048d5a39c","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-02-02T01:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.10","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z"}},"sites":{}}');
INSERT INTO "proposals" VALUES('9997ad754125bae545178fdd3b53edfb','site-6a1763dcc276',1,1,'bob',1801530000000000,1801530300000000,'{"id":"site-6a1763dcc276","counter_to":"9c80a7c77ab404ef","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"a7c3fa4048d5a39c","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-02-02T01:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.10","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-17T16:00:00Z","end":"2027-02-17T17:00:00Z"}},"sites":{}}');
INSERT INTO "proposals" VALUES('192647c5b5f26b37ad0bca8058007814','7a53abf48b8b6321',1,0,'broker',1801530000000000,NULL,'{"id":"7a53abf48b8b6321","counter_to":"compute","stance":"Advisory","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":null,"sites":{}}');
INSERT INTO "proposals" VALUES('192647c5b5f26b37ad0bca8058007814','site-4dc0d5783f65',1,1,'broker',1801530000000000,NULL,'{"id":"site-4dc0d5783f65","counter_to":"7a53abf48b8b6321","stance":"Advisory","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.80","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z"}},"sites":{}}');
INSERT INTO "proposals" VALUES('469f6a5a1f1fa8037516dcc31e328ac0','bd96dc7408116916',1,0,'broker',1801530000000000,NULL,'{"id":"bd96dc7408116916","counter_to":"compute","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":null,"sites":{}}');
INSERT INTO "proposals" VALUES('469f6a5a1f1fa8037516dcc31e328ac0','site-d7fed2790e2d',1,1,'broker',1801530000000000,1801530300000000,'{"id":"site-d7fed2790e2d","counter_to":"bd96dc7408116916","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-02-02T01:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.10","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.1","off_peak":null,"flat":false,"units":"nodes","assurance":0.99}},"start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z"}},"sites":{}}');
CREATE TABLE purses (
	tenant TEXT NOT NULL, 
	available BIGINT NOT NULL, 
	escrowed BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (tenant), 
	CONSTRAINT no_balance_below_zero CHECK (available >= 0 AND escrowed >= 0), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "purses" VALUES('alice',387557576,0,'{"available":"387.557576","escrowed":"0.000000","funded_at":"2027-01-28T06:18:19.636190Z","granted":"0","recharges":[]}');
INSERT INTO "purses" VALUES('bob',589810000,100000,'{"available":"589.81","escrowed":"0.10","funded_at":"2027-01-28T06:18:19.636190Z","granted":"0","recharges":[]}');
INSERT INTO "purses" VALUES('broker',599100000,100000,'{"available":"599.10","escrowed":"0.10","funded_at":"2027-01-28T06:18:19.636190Z","granted":"0","recharges":[]}');
INSERT INTO "purses" VALUES('physics',601985300,0,'{"available":"601.9853","escrowed":"0.0000","funded_at":"2027-01-31T23:00:00Z","granted":"0","recharges":[]}');
CREATE TABLE queued_requests (
	agreement TEXT NOT NULL, 
	position BIGINT, 
	offer TEXT NOT NULL, 
	pools JSON NOT NULL, 
	tried_at DATETIME, 
	stamp BIGINT, 
	obstacle TEXT NOT NULL, 
	PRIMARY KEY (agreement), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "queued_requests" VALUES('155b74927d5567e534aee4ae2da82144',1,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-09T08:00:00Z","end":"2027-02-09T16:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":6.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"queued","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":{"amount":"4.80","currency":"EUR","per":null,"basis":null},"bid":null,"wait_until":"P30D","names_template":false}','["compute"]','2027-02-02 01:00:00.000000',1766308730,'Pool "compute" is short by 9 nodes from 2027-02-09 09:00 UTC to 11:00 UTC; at most 0 fit then.');
CREATE TABLE replayed_best_effort (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	pool TEXT NOT NULL, 
	unit_hours DOUBLE NOT NULL, 
	price TEXT, 
	PRIMARY KEY (agreement, part, start), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
INSERT INTO "replayed_best_effort" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','main','2027-02-01 06:47:16.363636','storage',3.44242424244444464418e+02,'3.442424');
INSERT INTO "replayed_best_effort" VALUES('0adcc9e8b2cc3ec5e02c89976c690ff3','main','2027-02-02 00:00:00.000000','storage',20.0,'0.20');
CREATE TABLE replies (
	digest TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "replies" VALUES('1f998305f443b31d85b748edb0660514795a29d8a6266c7a92d5628984ab748d','2027-02-02 01:00:00.000000',X'789C8D90D14E833014865FC570CF0A9B46259B89F77A8331F1F60087AE06DA724E67F7F852CC60A08BBB69D2F4FFBE73FA6FBBB6C872B486DC3B83C41CD91ACD78736C1BCD59D7EEA203E9AC3B0039A416B83F334246FA02A78CCED2688C167F650B20094A2B2DA7A8EF27EDA2BD73361382CB3DF6D99594F5CA90149200AC5827C9BD4836C2730C92105BD4EE1C8F35FE5698A5E251A4E94C1130E3D4B0FA49F7C95573719BF0184C77C1142E270AC88E90F77E31FB39FF199FDC8AB3AD6780DF0CF9C19D3C08A8AABE56EE7B9A00AAE3A21EA1CA94FD178115C7C6A21EE89011451DAF6710FDCFD01269AE609A2564AF80EC041D595DA820151FAF2F6F43F7B1D2EC40971889A76FD491EA82');
INSERT INTO "replies" VALUES('b074944fde22f5383c6ca3c3b8bf24845dcc63660bb487890a4d71bad03cddc1','2027-02-02 01:00:00.000000',X'789C8D90C14EC33010447F05E5EE3A694140D42271874BE1C075936C5CA3C476775DDCCF270E6AD2042A7AB16479DECC78D6814109832A7F476AB5018F5B64670DE3CDB16D0CE7FB76931CC8E4FB0390EF34C0DD991332D217786D4D9E2583B4F84B5B0029D0461B354A63EC26D979EF7229B9DC61A75D28552F2C29A908C0C9659ADECB7425030B5084D8A2F1E7786CFDCBC2CE2D1E65964D2C2266BDEEAB9FEC3EB96A2EB6898FD1E92E3AC5CB89027203144298653F6F7FE2D35B79D67A028455AFEFBDD3070955D5CDCADD4E2340B528EA01AA6CD97D1158B3B00E4D4F478D2C6AB19C40F43F4373A4B98269E690BB02722374647D61824C7EBCBEBCF5DB0B6DD8832931914FDFA1ABEB93');
INSERT INTO "replies" VALUES('aeb503b9f36b68911d253c6c6b39e8ec697b8ba0cad294afa5d7bb7a8f29d4a0','2027-02-02 01:00:00.000000',X'789C8D90C14EC33010447F05E5EE3A694140D42271874BE1C075936C5CA3C476775DDCCF270E6AD2042A7AB16479DECC78D6814109832A7F476AB5018F5B64670DE3CDB16D0CE7FB76931CC8E4FB0390EF34C0DD991332D217786D4D9E2583B4F84B5B0029D0461B354A63EC26D979EF7229B9DC61A75D28552F2C29A908C0C9659ADECB7425030B5084D8A2F1E7786CFDCBC2CE2D1E65964D2C2266BDEEAB9FEC3EB96A2EB6898FD1E92E3AC5CB89027203144298653F6F7FE2D35B79D67A028455AFEFBDD3070955D5CDCADD4E2340B528EA01AA6CD97D1158B3B00E4D4F478D2C6AB19C40F43F4373A4B98269E690BB02722374647D61824C7EBCBEBCF5DB0B6DD8832931914FDFA1ABEB93');
CREATE TABLE seen_requests (
	digest TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "seen_requests" VALUES('bob 7c3c48267cda6a5f61de551dceaa6bcaa82b30dbcceb001b399d867f0eb5afcb','2026-12-31 06:23:33.000000');
INSERT INTO "seen_requests" VALUES('bob 94ad199dadecba80f2cd782d7cdf3e6f9a69c67c4a4cb95696ebd6636e7c06be','2026-12-31 06:23:33.000000');
CREATE TABLE settings (
	name TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('site','{"allowance":{"negotiations":200,"rounds":20,"holds":50,"hold_time":"PT5M","idle_holding":"PT30M"},"allowances":{},"require_signatures":false,"rate_limit":null,"rate_limits":{},"callback_urls":["https://shop.example/"],"priorities":{"alice":1},"enforcement":{"vlans":{"identities":{},"clean_up_time":"PT0S","clean_up_command":[],"clean_up_limit":"PT5M","kind":"webhook","url":"https://switch.example","secret_file":"/etc/quartermaster/hook.secret"},"cluster":{"identities":{"physics":"group:physics"},"clean_up_time":"PT0S","clean_up_command":[],"clean_up_limit":"PT5M","kind":"slurm","follow_health":true,"health_wait":"PT1M","partition":"batch","conf":null,"lead_time":"P1D","preemption_notice":"PT2M","magnetic":true,"gpu_type":null,"cores_per_gpu":null},"a100":{"identities":{},"clean_up_time":"PT0S","clean_up_command":[],"clean_up_limit":"PT5M","kind":"kubernetes","server":"https://cluster.example","token_file":"/etc/quartermaster/token","ca_file":null,"follow_health":true,"health_wait":"PT1M","resource":"requests.cpu","dimensions":{},"gpu_type":"A100","gpu_label":"nvidia.com/gpu.product","node_selector":null}},"meters":{"lab":{"url":"https://prometheus.example","query":"sum by (tenant) (seats)","every":"PT30S","units":null,"tenant_label":"tenant","agreement_label":null,"part_label":null,"identities":{},"absent":"unmeasured","token_file":null,"user":null,"password_file":null,"ca_file":null}},"idle_release":{"lab":{"after":"PT10M","notice":"PT2H"}},"credits":{"currency":"EUR","max_credit":"50"},"sharing":{"slas":[{"pool":"lab","consumer":"bob","policy":"extensible","epoch":{"interval":"PT1H","share":0.75},"burst":{"interval":"PT1H","share":0.75}},{"pool":"lab","consumer":"alice","policy":"extensible","epoch":{"interval":"PT1H","share":0.25},"burst":{"interval":"PT1H","share":0.25}}],"quotas":[{"tenant":"physics","pool":"compute","peak":9.0,"unit_hours":null,"window":null}],"members":{}},"tariff":{"currency":"EUR","rates":{"compute":"0.1","storage":"0.01","gpus":"1","vlans":"0.01"},"exchange":{},"currencies":{},"off_peak":{},"auctions":{"gpus":{"size":6.0,"lease_multiple":"2"}},"bank":{"funding":{"amount":"100","every":"P7D","cap":"400","recharge":null},"fundings":{},"notice":"PT0S","cancellation_fee":"0"}},"brokering":{"peers":{},"selector":"record","deadline":"PT5S","depth":3},"oidc":{"issuer":"https://login.example","client_id":"quartermaster","client_secret_file":"/etc/quartermaster/oidc.secret","ca_file":null,"label":"single sign-on","scopes":["profile","email"],"name_claim":"preferred_username","groups_claim":"groups","allow":[],"operators":[],"projects":{"physics":{"managers":[],"members":["physicists"],"viewers":[]}}},"retention":{"agreements":null,"audit":null,"usage":null},"notices":{"url":"https://north.example","timezone":"UTC","lead":"PT1H","mail":{"host":"mail.example","sender":"site@north.example","security":"starttls","port":null,"user":null,"password_file":null,"domains":[]},"channels":{"chat":{"url_file":"/etc/quartermaster/chat.url","tenants":["physics"]}}}}');
CREATE TABLE site_clock (
	id INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "site_clock" VALUES(1,'{"last":{"time":"2027-02-02T01:00:00Z","boot":"00000000-0000-4000-8000-000000000000","uptime":"P1D","database_time":"2027-02-02T01:00:00Z","is_networked":false},"jumped":null}');
CREATE TABLE site_keys (
	id INTEGER NOT NULL, 
	certificate TEXT NOT NULL, 
	private_key TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "site_keys" VALUES(1,'-----BEGIN CERTIFICATE-----
MIIDxjCCAi6gAwIBAgIUHZVKgIjt/QQ5hqvBfd33ZQPkmpgwDQYJKoZIhvcNAQEL
BQAwHTEbMBkGA1UEAwwSUXVhcnRlcm1hc3RlciBzaXRlMB4XDTI2MTIzMDA2MTgx
OVoXDTM2MTIzMDA2MTgxOVowHTEbMBkGA1UEAwwSUXVhcnRlcm1hc3RlciBzaXRl
MIIBojANBgkqhkiG9w0BAQEFAAOCAY8AMIIBigKCAYEAuo+fv2j+kId6F3HVYtXE
5YOnIQzG6joZeMHVt7mpfZWY4GmCsadM1zjTQdRGUzAgnrEqo8rn/XqZEPJpbCE9
F9rbsGFtF6bsosxxuPNFXhrk6hMSmZnWRW0oQ8JdL26xzDYifNEZau32mrW++Itf
QhyQiJigcisAEO2KK9tJqqGRsESNTVEFd0hkLElCEg6Ao+OxVrXbyu1dyuvTamcc
ufTgtg742INvPY+vpRH26OjUm/3Yzt7o2EtvXLSvtkMn0FY8zkf7kodF16HvYwou
ZqC2gbhkcHfYZ+q/qN3y0BHSxy1Fg5BluU6b53q85I9CMZNY6gKu1scxymYCc35s
1t5OvYPP1YA1eyU+h7aC68nQYQHkLMw8dPmeBpNkFFgCnQK9qZ2Gx+SjZ6jVH6CP
2o+6LU1zhmOXk8+ws/ePgx1WmPMkyx2AoXEqdmSILsWBPfqjWCkYiI8AYtqEw6v7
Amo7MgIF9MGjP9vCJghTtZGT2XKx6E1QOLrl0pU97BIFAgMBAAEwDQYJKoZIhvcN
AQELBQADggGBAIWisa5M7nabvmHnezQrJeSAQGiPf37p6eeePrDFpvlxR9rRhUIk
dvKxLq1AYsk8Xfd2yU26A8mmGiOnSQfApsYGxJaXkQy5GIAoyqjAOv6pbay7wnGW
5sDDL0GBOoXav2N+qmNMQoM3wf9bosm2iEBTW/Rv8BPN9R1QQiNC13kbGR8k4Fho
bfDqukRFfLW0wTiLlVd8twIeVPVMWOSYdchlt/RGp8AHa7KK/b/wJLTeXzzUHId7
3bq+ofxFzHcKFqRePp2I3g186/GjyJ1sQ01FwtOL+CVcXvFunX3W31wao2QuBAak
nd4TNzv8e/AJHWX8zfZ/nGMGfKBL049O2np8Owr3CLDkH5aN1gWQvjo7KBx/+xM3
0McIH4nQb7bfAWWcSxw/Vvc6CEMtFIe8LgGW3PRDGzswBaeDa+Cc4APX5FXk2rYU
g298XTJbi8rSymjVymp3Rr/+0T9M4vS/FMNvIJEjTYvY2LA3sLzCAoMJmNdwDGW7
TAGcjp2V+N4FUw==
-----END CERTIFICATE-----
','gAAAAABrNfO1rwL4wkATjDcizGtUnNlisfzsKZRVKq3B5_X0LuzeWP_bi9QKqwGoBUTRu0eCogYSEdR52pDS_v8miApD-dhujYItXAIZprdnK4Vk_3rutsiZGnkNVcq4R215Dki0kn0b6kBnn2XEdDqJ0wYRrle7I0sWIH72_ExtLgwiZzROCKvJniv4fFAGyQ8wC88YSXSNp3e_vxXNEqMyhumJPbTARV2hOHYNPA2KgiWSyhx_LGK6pcXUbsTuyyIlcCV0gmOzBIw7hA5JrWcZ15iF0e9rAfyqLl55yyExHalPk6QtljAxcIm4b5JuI8362J0HZh551sKRKCbkUY4nh8cdZjoLMQklhBDlvs-N1fgq1kCyD2e-iaBZ2nuCPgh8kJIdEv7Q5V0Z0XIsf_mUBAyZZo2gOLX_bUY3MwkWPs920CFj2U3NBRu1cmh3gKMF92cXYdy0qh3Pjc07yFe4dJtHX2Wg8m-Lzxf_VZYczTctODNW6nezHsUIBr_HJEzc2L_kiiMK-GcoL8Tp4NO15P35zfXPM6_aBnQIBcp5l99YxJKSvXvDNBKcdO_FC7vNjSaC-9kczq0B3S3ZjV0ls_5wDNDj9MthOQs0ixcmhIyRvINTChWqk_ax6QzDi9xeFZsoh8kOPFf8XYuw3Dt-YIAVLBwlV5b_h32jV6qCD0GNOnLaHcwVLlzUwmwgjGapGeqYLkQiyGu1tkUK_XbujQtGOSpW0Um2nw5KVjQwKpOlpkGmMTwkxZId8gx3rBC6iPrXJ8i9y7FO3hLAVt-7ztagaQpgJ0ifZOYNpUMm7iQhK6NdfBrylP0vXmHWdIn3zpjAXLqxVEae57v_DyLj47z70zSYPe0rqtbkiOfsqKQzysKssCa3aT_AJHf9t1g1l8XQ94B-y5bF_hZXFT5t5oryuPjcGui_JbvKgP99RONJ1R9fJQ4pz-bEMgFZBjKBBCuBckbY2cHyW0b1gDnjGma6whydUJDo-X-WWmJ_E9PkMYsnt0RH22YEP7CxHLzwHGHTQhD_PxTiQcj4Xtw7HbDusEw5hlI_vJaD_uDDiQpfANIPiQ4FRImacUBYxx7BQKSD93M5hzDhd_cDfa1p5K5mW3NJDGJL-QF8SYurR77oMIK2-HNhvZsOv93OVlby5PCskOK6ArCIsSE8kQGEZJhnHmDfFvOFYnHH6Bp3Ha9TgbsVF7YQoJgqryiceJG0t1tmW9pMzUbmpY0QNGxHHQm4DYpVt3ME5eBX1TjbXm0E75w3yZruSvbI3h47GwFw81tY_P4D5Tp6_9RmNl1oQpGfvAZJUXUCZuwocgTHA8RI0q6_X1LNW-Upd0ITOQ-DaYNkj8tmNfgIsuMVkdAD-G_mLImZaFnciHqBhDPAChC7BxZLh0uEpqIzdydO8TqdfDSmcKfDaJopJsxma8ChWPFbCg2YNg2Ml3j8pkJh9aYasiqNEV_DemEhb_bljKX3m6HcHF2oNSLfZCAAbpbkZxL67tEO9_3aGQiniBjFeGApUiVLYBgpAhbqKp-uDTXuGEXteJCGgFmi7zZHFKNoLDbiOZqizYLUV_SsSkSr7BwcwxkPVDrLl-RBERazGyFR0GrD8YiIa_mtW4M11sG4wuulnd1faJySjSa0Hrd07iQojVk5vyJPyEurrZ9fAzEVkNlNUcRLgOo3QNOKilaWqXSSyi0RfygRGH0rMadkYmM5kvF54rbtioag24trM5rYE9b4N1Z7jexIGUWcGpvj7X3McOsOpmkZdcEsRN6-McaH5t7rbN6jXtrVnygRO7cCuHvvvPfjHND8AK6dPWlCeS2gWraaCCAuZoHgSjb00-picnzp0voREVNa5Ic9bThC7AixvNZAExYEV7AwLRRoS0Pw715pUw49JYzxClZgN2PiQWR-sIXmZ9syqXPq1li6Hh7VXE9kluY0FNC8tNVLtPy8AQQJdxobAJ9Z1DqitYqLmoRql9cKb3ewQ8aSwnDQOBiH1pV-CwyZOVm5Mw4aaKG5xauoPi6uilcreHbIi6RQSAx4SOnw5uwpS-nqDv_2UvK8bSD4miZB8YAsQlMMpTtSjee6RhB1cbD_8EnY7xbJQ_Z794p4oGad4RLlkUygfsYJ3PTfqdzuV9KZE3qlKes3AVYHTic42N1x_Kyrecbm0y3KlPyMIoB3hp0FO3WTPAd2RUrcVtp9mb9ajLJhRh1V6iYutzIy8OUoVatCokWluKoY1bpKJdetddsa97Y2P5cbf4Nwtky8TbOD9OztbqVr0dxBe2cZTuqnxuZaYQzEsFlfs2oJRzzozCVkl8KAyoAiloiYuf2-1d-W96YTkdRDG2hb6oiugATYkvlR80VsTSTH0hLjjCBT-IbB3rPUJfdqHPuHITDvBlT7YGwPTg6eGCNUc6yDfDrRhRNegOFdgfoGXVYumadTA_qPP0OL8stH3QhRY4mI0zadNjNZIWn5t9k2IUXDzH3hOYLAwKUpFm17dMvVBJuOECY_TnDX91wG5u8HOjmQyomE5A9ddhWkCKVDN2sRydNjVpsOXIxMJpNhe9trmD0Xet0etyg9kxt2rUe00BltRtScg10gc-TEbL1OI3hAmkyPKxjwNeVQ-kf_tp8mD_nwG9UJFX8Z2KIQ_sITkidkCgYdGvqS7ac-yGA7yvgY1H3OyME6AHDAqmZs4ytrDN3-UnD8LG5LeaXlxRFVRyxKLZjGn70ApJdiQpXpTKKz_wvfH0UBKV2snSUeir0tpJ5-wD1playg91NotY9_hMC67d6uRkIodArahzygMZsC0zsp9al3pVKdCDy4kM34mxIUw7xC7YO6pCyjtKFUHTQbnAx4kKJ6SYHbsPWRz5GrXBAJDQotFOuXYKkwd2iL9r4x1fEjkZ6ZqmZBBUxSAWSSMVVSDD69DUGzlfy5w1opFqfUow9XsPe8SDRybR33uyaqGoxvZ-PETmgwC7AN0BIOVwxNLKNnpe1OGEp2qjlnfBkv1gnwSmDU3fRx3BFR3JHtaPqrJig6ehgDdNthlvhrvXsrwk41Yz4f9-M-VkGQscCEGxQfOPnR6oVxDVkPdODydMNKWlgJ8lxYyPKuvY3FTP9O6keytDdZ3409EzJQYVIhOizhkKkRPI4RFVnrlliPt7VyaT9UXvgwRcf_0HO7is_A5zMz5XPQoNrISTPBK7H44H46JxmKh-LYeWT_3kFxbkTH94fGvbbx75Vx8G4MIuO0s-z-bZVOLGtXWxO4_HTpENQQY38USeYomvHhAvtvpG4GEIp6fvteSFUaZruknXeCvCnkSDkQEhL4Miy3Mf8yFAqaE8cO21-PX25CGhpuRSJ7GcTpUVU_qTHRpbIUW6XdPPGIj_B0u3XEpt0IUl20eGRboLlQeC5qe8r71wPM6ZlEosLlkYLm-B2l');
CREATE TABLE subscriptions (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement TEXT, 
	endpoint TEXT NOT NULL, 
	events JSON NOT NULL, 
	until DATETIME NOT NULL, 
	told_until DATETIME NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(tenant) REFERENCES accounts (name), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "subscriptions" VALUES('68094095bd86228da207f5f913f48eec','physics',NULL,'{"address":"https://shop.example/hooks","parameters":[]}','["Expiring", "Shortfall"]','2028-02-01 23:00:00.000000','2027-02-02 00:50:00.000000');
CREATE TABLE tickets (
	id TEXT NOT NULL, 
	source TEXT NOT NULL, 
	keeper TEXT NOT NULL, 
	proposal TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(source) REFERENCES negotiations ("key"), 
	FOREIGN KEY(keeper) REFERENCES negotiations ("key")
);
INSERT INTO "tickets" VALUES('fb2782547987b7cea2f59de590470975','f0d8c1afc3e7bc45c74d94beb4e1c1a0','9997ad754125bae545178fdd3b53edfb','site-6a1763dcc276','bob');
CREATE TABLE tokens (
	digest TEXT NOT NULL, 
	account TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	read_only BOOLEAN NOT NULL, 
	project TEXT, 
	parent TEXT, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(account) REFERENCES accounts (name), 
	FOREIGN KEY(project) REFERENCES accounts (name)
);
INSERT INTO "tokens" VALUES('ecae75b15e7e2eb6aead7fb9ca3fbe61e0243b98c80c3a57548cc114cfcc35c1','alice','nightly','tenant',0,'physics',NULL,'2027-01-31 23:00:00.000000','2027-05-01 23:00:00.000000');
CREATE TABLE told_terminations (
	agreement TEXT NOT NULL, 
	subscription TEXT NOT NULL, 
	termination_time DATETIME NOT NULL, 
	passed BOOLEAN NOT NULL, 
	PRIMARY KEY (agreement, subscription, termination_time, passed), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key")
);
INSERT INTO "told_terminations" VALUES('17340af22eb00e3f626f2dbdd4fdc643','68094095bd86228da207f5f913f48eec','2027-02-02 01:45:00.000000',0);
CREATE TABLE transfers (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	tenant TEXT NOT NULL, 
	debit TEXT NOT NULL, 
	credit TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	balance BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "transfers" VALUES(1,'2026-12-31 06:18:19.636190','alice','funds','available',100000000,'funding','',100000000);
INSERT INTO "transfers" VALUES(2,'2026-12-31 06:18:19.636190','alice','funds','available',500000000,'deposit','',600000000);
INSERT INTO "transfers" VALUES(3,'2026-12-31 06:18:19.636190','bob','funds','available',100000000,'funding','',100000000);
INSERT INTO "transfers" VALUES(4,'2026-12-31 06:18:19.636190','bob','funds','available',500000000,'deposit','',600000000);
INSERT INTO "transfers" VALUES(5,'2026-12-31 06:18:19.636190','broker','funds','available',100000000,'funding','',100000000);
INSERT INTO "transfers" VALUES(6,'2026-12-31 06:18:19.636190','broker','funds','available',500000000,'deposit','',600000000);
INSERT INTO "transfers" VALUES(7,'2026-12-31 06:18:31.126367','bob','available','revenue',100000,'payment','29d401bb3c91cde9d3a41ef0ae9668c1',599900000);
INSERT INTO "transfers" VALUES(8,'2026-12-31 06:18:31.126367','bob','revenue','available',100000,'refund','29d401bb3c91cde9d3a41ef0ae9668c1',600000000);
INSERT INTO "transfers" VALUES(9,'2027-01-31 23:00:00.000000','physics','funds','available',100000000,'funding','',100000000);
INSERT INTO "transfers" VALUES(10,'2027-01-31 23:00:00.000000','physics','funds','available',500000000,'deposit','',600000000);
INSERT INTO "transfers" VALUES(11,'2027-01-31 23:00:00.000000','physics','available','revenue',2040000,'payment','f5212293657b5b11760001ae94f99398',597960000);
INSERT INTO "transfers" VALUES(12,'2027-01-31 23:00:00.000000','alice','available','revenue',103000000,'payment','0adcc9e8b2cc3ec5e02c89976c690ff3',497000000);
INSERT INTO "transfers" VALUES(13,'2027-01-31 23:00:00.000000','bob','available','revenue',10090000,'payment','53a2fe1f655ba6e12b43a437c8615a43',589910000);
INSERT INTO "transfers" VALUES(14,'2027-01-31 23:00:00.000000','alice','available','revenue',40000000,'payment','a99234ddfa5ccd7645103696e9b14590',457000000);
INSERT INTO "transfers" VALUES(15,'2027-01-31 23:00:00.000000','alice','available','escrow',10000000,'escrow','d7053c240108d048666340f7fd9381cf',447000000);
INSERT INTO "transfers" VALUES(16,'2027-01-31 23:00:00.000000','alice','escrow','available',10000000,'release','d7053c240108d048666340f7fd9381cf',457000000);
INSERT INTO "transfers" VALUES(17,'2027-01-31 23:00:00.000000','alice','revenue','available',40000000,'refund','a99234ddfa5ccd7645103696e9b14590',497000000);
INSERT INTO "transfers" VALUES(18,'2027-01-31 23:00:00.000000','alice','available','revenue',50000000,'payment','a99234ddfa5ccd7645103696e9b14590',447000000);
INSERT INTO "transfers" VALUES(19,'2027-01-31 23:00:00.000000','alice','available','revenue',6400000,'payment','bb958198e8812220a25752098aec2e78',440600000);
INSERT INTO "transfers" VALUES(20,'2027-01-31 23:00:00.000000','alice','revenue','available',600000,'refund','bb958198e8812220a25752098aec2e78',441200000);
INSERT INTO "transfers" VALUES(21,'2027-01-31 23:00:00.000000','alice','available','revenue',50000000,'payment','e3c24ac20fab64947302bcc912e4e48b',391200000);
INSERT INTO "transfers" VALUES(22,'2027-02-01 02:00:36.000000','physics','available','revenue',30100,'payment','f5212293657b5b11760001ae94f99398',597929900);
INSERT INTO "transfers" VALUES(23,'2027-02-01 02:01:12.000000','physics','available','revenue',400,'payment','f5212293657b5b11760001ae94f99398',597929500);
INSERT INTO "transfers" VALUES(24,'2027-02-01 02:01:48.000000','physics','available','revenue',400,'payment','f5212293657b5b11760001ae94f99398',597929100);
INSERT INTO "transfers" VALUES(25,'2027-02-02 01:00:00.000000','physics','available','revenue',918800,'payment','f5212293657b5b11760001ae94f99398',597010300);
INSERT INTO "transfers" VALUES(26,'2027-02-02 01:00:00.000000','alice','available','revenue',3642424,'payment','0adcc9e8b2cc3ec5e02c89976c690ff3',387557576);
INSERT INTO "transfers" VALUES(27,'2027-02-02 01:00:00.000000','physics','penalties','available',5000000,'credit','f5212293657b5b11760001ae94f99398',602010300);
INSERT INTO "transfers" VALUES(28,'2027-02-02 01:00:00.000000','physics','available','revenue',25000,'payment','17340af22eb00e3f626f2dbdd4fdc643',601985300);
INSERT INTO "transfers" VALUES(29,'2027-02-02 01:00:00.000000','bob','available','escrow',100000,'escrow','f0d8c1afc3e7bc45c74d94beb4e1c1a0',589810000);
INSERT INTO "transfers" VALUES(30,'2027-02-02 01:00:00.000000','bob','escrow','available',100000,'release','f0d8c1afc3e7bc45c74d94beb4e1c1a0',589910000);
INSERT INTO "transfers" VALUES(31,'2027-02-02 01:00:00.000000','bob','available','escrow',100000,'escrow','9997ad754125bae545178fdd3b53edfb',589810000);
INSERT INTO "transfers" VALUES(32,'2027-02-02 01:00:00.000000','broker','available','escrow',800000,'escrow','0a849607a9cefdf47d8fcf7d36ff7da9',599200000);
INSERT INTO "transfers" VALUES(33,'2027-02-02 01:00:00.000000','broker','escrow','available',800000,'release','0a849607a9cefdf47d8fcf7d36ff7da9',600000000);
INSERT INTO "transfers" VALUES(34,'2027-02-02 01:00:00.000000','broker','available','revenue',800000,'payment','0a849607a9cefdf47d8fcf7d36ff7da9',599200000);
INSERT INTO "transfers" VALUES(35,'2027-02-02 01:00:00.000000','broker','available','escrow',100000,'escrow','469f6a5a1f1fa8037516dcc31e328ac0',599100000);
CREATE TABLE unmet_demands (
	pool TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (pool, tenant, start)
);
INSERT INTO "unmet_demands" VALUES('lab','bob','2027-02-03 02:00:00.000000','2027-02-03 12:00:00.000000','2027-02-01 23:00:00.000000');
CREATE TABLE usage_days (
	series INTEGER NOT NULL, 
	day BIGINT NOT NULL, 
	source INTEGER NOT NULL, 
	latest BIGINT NOT NULL, 
	is_final BOOLEAN NOT NULL, 
	steps BLOB NOT NULL, 
	PRIMARY KEY (series, day, source), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
INSERT INTO "usage_days" VALUES(2,1800230400000000,1,1800313200000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800316800000000,1,1800399600000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800403200000000,1,1800486000000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800489600000000,1,1800572400000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800576000000000,1,1800658800000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800662400000000,1,1800745200000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800748800000000,1,1800831600000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800835200000000,1,1800918000000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1800921600000000,1,1801004400000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801008000000000,1,1801090800000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801094400000000,1,1801177200000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801180800000000,1,1801263600000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801267200000000,1,1801350000000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801353600000000,1,1801436400000000,1,X'789C635832F91A031CA83830A08351793ACA6B8CCAD3591E00C9C63AC9');
INSERT INTO "usage_days" VALUES(2,1801440000000000,1,1801522800000000,1,X'789C635832F91A031CD83930A08351F951F9612C0F0052823D09');
INSERT INTO "usage_days" VALUES(2,1801526400000000,1,1801526400000000,1,X'789C635832F91A031CD83930A0833DCEEEC270CE8F7A746900DA2C055C');
INSERT INTO "usage_days" VALUES(4,1801526400000000,1,1801529700000000,1,X'789C63B8E499CD00073FEA19D0C1E28782186243497E8FB3BB309C83E93F0070BE0F4C');
CREATE TABLE usage_readings (
	series INTEGER NOT NULL, 
	instant BIGINT NOT NULL, 
	used DOUBLE NOT NULL, 
	waiting DOUBLE NOT NULL, 
	PRIMARY KEY (series, instant), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
INSERT INTO "usage_readings" VALUES(1,1801447200000000,5.0,1.0);
INSERT INTO "usage_readings" VALUES(1,1801447236000000,6.0,0.0);
INSERT INTO "usage_readings" VALUES(1,1801530000000000,6.0,0.0);
CREATE TABLE usage_samples (
	series INTEGER NOT NULL, 
	instant BIGINT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (series, instant), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
INSERT INTO "usage_samples" VALUES(3,1801519200000000,2.0);
INSERT INTO "usage_samples" VALUES(3,1801522800000000,2.0);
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
INSERT INTO "usage_series" VALUES(1,'f5212293657b5b11760001ae94f99398','main','vlans',0);
INSERT INTO "usage_series" VALUES(2,'0adcc9e8b2cc3ec5e02c89976c690ff3','main','storage',0);
INSERT INTO "usage_series" VALUES(3,'53a2fe1f655ba6e12b43a437c8615a43','main','compute',1801522800000000);
INSERT INTO "usage_series" VALUES(4,'51f08c22755ba294348ba887f5a35541','main','lab',0);
CREATE TABLE verdicts (
	agreement TEXT NOT NULL, 
	term TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	open_since DATETIME NOT NULL, 
	stopped_at DATETIME, 
	due_at DATETIME, 
	document TEXT NOT NULL, 
	PRIMARY KEY (agreement, term), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
INSERT INTO "verdicts" VALUES('f5212293657b5b11760001ae94f99398','uptime',2,'2027-02-02 00:00:00.000000',NULL,'2027-02-03 00:00:00.000000','{"term":"uptime","state":"Violated","measured":0.9758333333333333,"judged_until":"2027-02-02T00:00:00Z","violations":1,"credit":"5","currency":"EUR","cap":"0","problem":null}');
CREATE INDEX certificates_by_serial ON certificates (serial);
CREATE INDEX seen_requests_by_expiry ON seen_requests (expires_at);
CREATE INDEX entries_by_slot ON ledger_entries (slot);
CREATE INDEX entries_by_expiry ON ledger_entries (pool, expires_at);
CREATE INDEX entries_by_owner ON ledger_entries (owner);
CREATE INDEX negotiations_by_tenant ON negotiations (tenant, expires_at);
CREATE INDEX proposals_by_hold ON proposals (tenant, held_until, made_at);
CREATE INDEX outbox_by_due_time ON outbox (due_at);
CREATE INDEX series_by_latest ON usage_series (pool, latest);
CREATE INDEX degradations_by_agreement ON degradations (agreement);
CREATE INDEX degradations_by_pool ON degradations (replaced_at, pool);
CREATE INDEX watches_by_stamp ON agreement_watches (pool, stamp);
CREATE INDEX allotments_by_pool ON allotments (pool);
CREATE INDEX allotments_by_agreement ON allotments (agreement);
CREATE INDEX lapses_by_agreement ON lapses (agreement);
CREATE INDEX lapses_by_end ON lapses (pool, "end");
CREATE INDEX verdicts_by_due_time ON verdicts (due_at);
CREATE INDEX credits_by_time ON credits (at);
CREATE INDEX subscriptions_by_tenant ON subscriptions (tenant, until);
CREATE INDEX subscriptions_by_agreement ON subscriptions (agreement);
CREATE INDEX told_by_subscription ON told_terminations (subscription, termination_time);
CREATE INDEX notices_in_order ON outbox_notices (subscription, id);
CREATE INDEX agreements_by_termination_time ON agreements (termination_time);
CREATE INDEX entries_by_tenant ON ledger_entries (tenant);
CREATE INDEX legs_by_booking ON legs (booking);
CREATE INDEX legs_by_agreement_id ON legs (tenant, agreement_id);
CREATE INDEX legs_by_due_time ON legs (due_at);
CREATE UNIQUE INDEX tickets_by_keeper ON tickets (keeper);
CREATE UNIQUE INDEX tickets_by_source ON tickets (source);
CREATE INDEX transfers_by_tenant ON transfers (tenant, at);
CREATE INDEX charges_by_due_time ON charges (due_at);
CREATE INDEX charges_by_tenant ON charges (tenant, due_at);
CREATE INDEX bids_by_end ON bids (pool, "end");
CREATE INDEX browser_keys_by_account ON browser_keys (account);
CREATE INDEX burst_states_by_pool ON burst_states (pool);
CREATE INDEX best_effort_by_end ON best_effort (pool, "end");
CREATE INDEX usage_days_to_average ON usage_days (is_final, day);
CREATE INDEX replies_by_time ON replies (at);
CREATE INDEX agreements_by_tenant ON agreements (tenant, termination_time, ended_at, state, version, "key");
CREATE INDEX memberships_by_member ON memberships (member);
CREATE INDEX queue_by_position ON queued_requests (position);
CREATE UNIQUE INDEX tokens_by_name ON tokens (account, name);
CREATE INDEX personal_by_reader ON outbox_personal (route, person);
CREATE INDEX agreements_by_ending ON agreements (tenant, ended_at, "key");
CREATE INDEX audit_events_by_subject ON audit_events (subject);
CREATE INDEX certificates_by_thumbprint ON certificates (thumbprint);
CREATE INDEX certificates_by_key_identifier ON certificates (key_identifier);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('outbox_personal',4);
INSERT INTO "sqlite_sequence" VALUES('outbox_notices',2);
COMMIT;
