BEGIN TRANSACTION;
CREATE TABLE approvals (
	seq INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	issue_id VARCHAR NOT NULL, 
	shelf VARCHAR NOT NULL, 
	"view" VARCHAR NOT NULL, 
	CONSTRAINT pk_approvals PRIMARY KEY (seq), 
	CONSTRAINT uq_approvals_id UNIQUE (id)
);
INSERT INTO "approvals" VALUES(1,'approval-d7aaae5e684a5e4dcfdc','WEB-3','approved task','{"id":"approval-d7aaae5e684a5e4dcfdc","issue_id":"WEB-3","kind":"task","state":"approved","description":"A coding agent will work on this prompt in acme/web. Its branch will be pushed, and a pull request opened. A read-only review will run once the pull request opens, and its findings will be posted.","input":{"kind":"task","issue":"WEB-3","project":"WEB","prompt":"Add discounts","create_pull_request":true,"review_after_publish":true},"input_hash":"8ee439c87e73615bc550d904179cc25094de0cc1b9f06af99cb55b7ec2cbe192","created_at":"2027-01-02T14:55:09.404698Z","expires_at":"2027-01-03T14:55:09.404698Z","decided_by":"admin"}');
INSERT INTO "approvals" VALUES(2,'approval-c91d4dd2620d4b512117','WEB-4','pending task','{"id":"approval-c91d4dd2620d4b512117","issue_id":"WEB-4","kind":"task","state":"pending","description":"A coding agent will work on this prompt in acme/web. Its branch will be pushed, and a pull request opened. A read-only review will run once the pull request opens, and its findings will be posted.","input":{"kind":"task","issue":"WEB-4","project":"WEB","prompt":"Add gift cards","create_pull_request":true,"review_after_publish":true},"input_hash":"db89517266a981f801bab4009346e3e2b25693b6835f47ab87060db56ccf409f","created_at":"2027-01-02T14:55:09.706181Z","expires_at":"2027-01-03T14:55:09.706181Z","decided_by":null}');
CREATE TABLE hosts (
	seq INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	"view" VARCHAR NOT NULL, 
	CONSTRAINT pk_hosts PRIMARY KEY (seq), 
	CONSTRAINT uq_hosts_id UNIQUE (id)
);
INSERT INTO "hosts" VALUES(1,'f20b2980cb8f','{"id":"f20b2980cb8f","name":"builder","agent":"command:sh","model":null,"projects":["WEB"],"banned":false,"online":true,"seen_at":"2027-01-02T14:55:09.560998Z"}');
CREATE TABLE inbox (
	"key" TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_inbox PRIMARY KEY ("key")
);
CREATE TABLE issues (
	seq INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	shelf VARCHAR NOT NULL, 
	host_id VARCHAR, 
	awaits_permission_in VARCHAR, 
	due_at DOUBLE, 
	updated_at DOUBLE NOT NULL, 
	state VARCHAR NOT NULL, 
	CONSTRAINT pk_issues PRIMARY KEY (seq), 
	CONSTRAINT uq_issues_id UNIQUE (id)
);
INSERT INTO "issues" VALUES(1,'LIB-1','LIB','changes_requested tracking calm',NULL,NULL,NULL,1.79890170768807411191e+09,'{"record":{"id":"LIB-1","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #1: Break two tests","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:07.362931Z","revision":2},"pull_requests":{"1":{"facts":{"project":"LIB","number":1,"serial":1798901707356,"head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"state":"open","draft":false,"fork":false,"branch":"break-both","title":"Break two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/1","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:07.370936Z","by_a_person":false,"changes_requested":true,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-3f63dc45f0e18dca15f6","state":"active","attempts_used":1,"requested_changes":true},"moved":false,"handed_over":false,"rounds":[{"id":"round-d6ea65da36c8fbcdb9ed","cycle_id":"cycle-3f63dc45f0e18dca15f6","head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"opened_at":"2027-01-02T14:55:07.370936Z","state":"posted","run":null,"run_id":"run-10fbc06a3ebf407c3c4d","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"changes_requested","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/lib/pull/1#pullrequestreview-3000000010","delivery":"waiting"}],"last_posted":"round-d6ea65da36c8fbcdb9ed","blocking_rounds":["round-d6ea65da36c8fbcdb9ed"],"marks":{"ae121378dcb9":{"round_id":"round-d6ea65da36c8fbcdb9ed","severity":"high","state":"irrelevant"},"b78487fa81ce":{"round_id":"round-d6ea65da36c8fbcdb9ed","severity":"high","state":"open"}},"hold":{"kind":"round","reason":"The review requested changes. That makes 1 of 5 attempts. Push, retry the review, or continue with human review.","until":null},"gate":{"head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 5 attempts. Push, retry the review, or continue with human review.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":["False 3000000018"],"closed":false,"serial":1798901707629}');
INSERT INTO "issues" VALUES(2,'LIB-2','LIB','ready_for_review tracking calm',NULL,NULL,NULL,1.79890170822598910328e+09,'{"record":{"id":"LIB-2","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #2: Skip two tests","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:07.791298Z","revision":2},"pull_requests":{"2":{"facts":{"project":"LIB","number":2,"serial":1798901707788,"head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"state":"open","draft":false,"fork":false,"branch":"skip-both","title":"Skip two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/2","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:07.794387Z","by_a_person":false,"changes_requested":false,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-1bd6cc6e37e294823eef","state":"active","attempts_used":0,"requested_changes":false},"moved":false,"handed_over":false,"rounds":[{"id":"round-832a1c2d44c6794011f3","cycle_id":"cycle-1bd6cc6e37e294823eef","head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"opened_at":"2027-01-02T14:55:07.794387Z","state":"posted","run":null,"run_id":"run-10b76a5d0ad0eabdc28d","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"commented","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/lib/pull/2#pullrequestreview-3000000030","delivery":null}],"last_posted":"round-832a1c2d44c6794011f3","blocking_rounds":[],"marks":{"ae121378dcb9":{"round_id":"round-832a1c2d44c6794011f3","severity":"medium","state":"irrelevant"},"b78487fa81ce":{"round_id":"round-832a1c2d44c6794011f3","severity":"medium","state":"open"}},"hold":{"kind":"round","reason":"The review commented on this commit, and found nothing that blocks it.","until":null},"gate":{"head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"state":"neutral","reason":"The review commented on this commit, and found nothing that blocks it.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":["False 3000000038"],"closed":false,"serial":1798901708097}');
INSERT INTO "issues" VALUES(3,'LIB-3','LIB','approved tracking calm',NULL,NULL,NULL,1.79890170843062305447e+09,'{"record":{"id":"LIB-3","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #3: A clean change","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:08.323528Z","revision":2},"pull_requests":{"3":{"facts":{"project":"LIB","number":3,"serial":1798901708320,"head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"state":"open","draft":false,"fork":false,"branch":"clean","title":"A clean change","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:08.326359Z","by_a_person":false,"changes_requested":false,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-0ef00e5a606c66f73461","state":"approved","attempts_used":0,"requested_changes":false},"moved":false,"handed_over":false,"rounds":[{"id":"round-6e5dd6c0953f6ca1bba6","cycle_id":"cycle-0ef00e5a606c66f73461","head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"opened_at":"2027-01-02T14:55:08.326359Z","state":"posted","run":null,"run_id":"run-a9b839885bf7f73e130b","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"approved","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/lib/pull/3#pullrequestreview-3000000050","delivery":null}],"last_posted":"round-6e5dd6c0953f6ca1bba6","blocking_rounds":[],"marks":{},"hold":{"kind":"round","reason":"The review approved this commit.","until":null},"gate":{"head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"state":"success","reason":"The review approved this commit.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":[],"closed":false,"serial":1798901708430}');
INSERT INTO "issues" VALUES(4,'OPS-1','OPS','ready_for_review tracking attention',NULL,NULL,NULL,1.79890170858356404299e+09,'{"record":{"id":"OPS-1","project":"OPS","repository":"acme/ops","kind":"tracking","title":"PR #1: Its check cannot start","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"636a2655860e2720f100f76c800390a2a385e5147740d00971e135718d3f3cf9"},"task":null,"created_at":"2027-01-02T14:55:08.499407Z","revision":2},"pull_requests":{"1":{"facts":{"project":"OPS","number":1,"serial":1798901708495,"head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"state":"open","draft":false,"fork":false,"branch":"unchecked","title":"Its check cannot start","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/ops/pull/1","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:08.503112Z","by_a_person":false,"changes_requested":false,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-43c378f1d61c9f5a10f7","state":"active","attempts_used":0,"requested_changes":false},"moved":false,"handed_over":false,"rounds":[{"id":"round-321e98678d31839bfaf3","cycle_id":"cycle-43c378f1d61c9f5a10f7","head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"opened_at":"2027-01-02T14:55:08.503112Z","state":"posted","run":null,"run_id":"run-0b698168d3e95adf2f92","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"commented","complete":false,"could_approve":false},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/ops/pull/1#pullrequestreview-3000000065","delivery":null}],"last_posted":"round-321e98678d31839bfaf3","blocking_rounds":[],"marks":{},"hold":{"kind":"round","reason":"The review of this commit was incomplete. Push, retry the review, or continue with human review.","until":null},"gate":{"head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"state":"action_required","reason":"The review of this commit was incomplete. Push, retry the review, or continue with human review.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":[],"closed":false,"serial":1798901708583}');
INSERT INTO "issues" VALUES(5,'WEB-1','WEB','changes_requested tracking calm',NULL,NULL,NULL,1.79890170878958606721e+09,'{"record":{"id":"WEB-1","project":"WEB","repository":"acme/web","kind":"tracking","title":"PR #2: Two defects","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":null,"created_at":"2027-01-02T14:55:08.653177Z","revision":2},"pull_requests":{"2":{"facts":{"project":"WEB","number":2,"serial":1798901708649,"head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"state":"open","draft":false,"fork":false,"branch":"two-defects","title":"Two defects","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/2","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:08.657004Z","by_a_person":false,"changes_requested":true,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-87f28b913b27ff0aeea3","state":"active","attempts_used":1,"requested_changes":true},"moved":false,"handed_over":false,"rounds":[{"id":"round-a016ebc21ceda68cf4cb","cycle_id":"cycle-87f28b913b27ff0aeea3","head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"opened_at":"2027-01-02T14:55:08.657004Z","state":"posted","run":null,"run_id":"run-95bf3f3201fb6973d107","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"changes_requested","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/web/pull/2#pullrequestreview-3000000080","delivery":"waiting"}],"last_posted":"round-a016ebc21ceda68cf4cb","blocking_rounds":["round-a016ebc21ceda68cf4cb"],"marks":{"agent-271bb8da405faa":{"round_id":"round-a016ebc21ceda68cf4cb","severity":"high","state":"open"},"agent-b4e776c2528a51":{"round_id":"round-a016ebc21ceda68cf4cb","severity":"high","state":"irrelevant"}},"hold":{"kind":"round","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","until":null},"gate":{"head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":["False 3000000088"],"closed":false,"serial":1798901708754}');
INSERT INTO "issues" VALUES(6,'WEB-2','WEB','changes_requested tracking calm',NULL,NULL,NULL,1.79890170897926402089e+09,'{"record":{"id":"WEB-2","project":"WEB","repository":"acme/web","kind":"tracking","title":"PR #3: One defect","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":null,"created_at":"2027-01-02T14:55:08.877951Z","revision":2},"pull_requests":{"3":{"facts":{"project":"WEB","number":3,"serial":1798901708875,"head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"state":"open","draft":false,"fork":false,"branch":"one-defect","title":"One defect","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:08.880479Z","by_a_person":false,"changes_requested":true,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-786f928d3aa1c3c610d1","state":"active","attempts_used":1,"requested_changes":true},"moved":false,"handed_over":false,"rounds":[{"id":"round-1fe1fddc4d309546750d","cycle_id":"cycle-786f928d3aa1c3c610d1","head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"opened_at":"2027-01-02T14:55:08.880479Z","state":"posted","run":null,"run_id":"run-ebade10dea2657256cd6","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"changes_requested","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/web/pull/3#pullrequestreview-3000000100","delivery":"waiting"}],"last_posted":"round-1fe1fddc4d309546750d","blocking_rounds":["round-1fe1fddc4d309546750d"],"marks":{"agent-440f87a51a2e0d":{"round_id":"round-1fe1fddc4d309546750d","severity":"high","state":"irrelevant"}},"hold":{"kind":"round","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","until":null},"gate":{"head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}}},"agent":{"branch":null,"asked_hash":null,"approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":["False 3000000106"],"closed":false,"serial":1798901708944}');
INSERT INTO "issues" VALUES(7,'WEB-3','WEB','todo task calm','f20b2980cb8f',NULL,NULL,1.79890170968076705928e+09,'{"record":{"id":"WEB-3","project":"WEB","repository":"acme/web","kind":"task","title":"Add discounts","body":"","automatic_review_enabled":true,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":{"prompt":"Add discounts","create_pull_request":true,"review_after_publish":true},"created_at":"2027-01-02T14:55:09.402164Z","revision":2},"pull_requests":{"4":{"facts":{"project":"WEB","number":4,"serial":1798901709573,"head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"state":"open","draft":false,"fork":false,"branch":"agent/web-3-add-discounts","title":"Add discounts","body":"A coding agent wrote this for WEB-3, from this prompt:\n\n\n```text\nAdd discounts\n```","author":"patchgate[bot]","url":"http://127.0.0.1:9/acme/web/pull/4","created_at":"2027-01-02T14:55:09Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"here":{"ci_since":"2027-01-02T14:55:09.579889Z","by_a_person":false,"changes_requested":true,"waived":false,"admitted":null,"declined":false,"merge_asked":false,"merging":null,"merge_refusal":null,"ci_delivery":"waiting","outrun":false},"cycle":{"id":"cycle-91375d8b947a9f829050","state":"active","attempts_used":1,"requested_changes":true},"moved":false,"handed_over":false,"rounds":[{"id":"round-308e48dd43821c93e0e1","cycle_id":"cycle-91375d8b947a9f829050","head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"opened_at":"2027-01-02T14:55:09.579889Z","state":"posted","run":null,"run_id":"run-dfe0a6f107f6d7afb150","failures":0,"ci_unfinished":false,"free":true,"dismissal_missed":false,"result":{"verdict":"changes_requested","complete":true,"could_approve":true},"post":1,"stale":false,"overtaken":null,"wait_until":null,"charged":false,"needs_permission":false,"permission_arrived":false,"error":null,"url":"http://127.0.0.1:9/acme/web/pull/4#pullrequestreview-3000000117","delivery":"waiting"}],"last_posted":"round-308e48dd43821c93e0e1","blocking_rounds":["round-308e48dd43821c93e0e1"],"marks":{"agent-e6c1a0b51a2e0d":{"round_id":"round-308e48dd43821c93e0e1","severity":"high","state":"open"}},"hold":{"kind":"round","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","until":null},"gate":{"head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}}},"agent":{"branch":"agent/web-3-add-discounts","asked_hash":"8ee439c87e73615bc550d904179cc25094de0cc1b9f06af99cb55b7ec2cbe192","approved_hash":"8ee439c87e73615bc550d904179cc25094de0cc1b9f06af99cb55b7ec2cbe192","task":"done","session":{"host_id":"f20b2980cb8f","host":"builder","agent":"command:sh","model":null,"id":"6d10c60d-a91c-4c19-8cfa-d0faff4b3a19","has_worked":true,"obstacle":null,"lost":null},"may_start":false,"run":{"id":"run-1d48c9a7cd4ed9ad846f","kind":"agent","ready_at":"2027-01-02T14:55:09.680767Z","state":"queued","number":null,"round_id":null,"cycle_id":null,"announced":false,"claim":null,"host_id":"f20b2980cb8f","host":"builder","started_at":null,"lease_until":null,"ended_at":null,"error":null,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{}},"carrying":[],"started_from":null,"pushed":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main","remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":"opened","free_review_used":true,"trouble":null},"approvals":[],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":1,"unbilled":[],"heard":[],"closed":false,"serial":1798901709681}');
INSERT INTO "issues" VALUES(8,'WEB-4','WEB','todo task attention',NULL,NULL,1.79898810970618104935e+09,1.79890170970618104928e+09,'{"record":{"id":"WEB-4","project":"WEB","repository":"acme/web","kind":"task","title":"Add gift cards","body":"","automatic_review_enabled":true,"policy":null,"task":{"prompt":"Add gift cards","create_pull_request":true,"review_after_publish":true},"created_at":"2027-01-02T14:55:09.703792Z","revision":1},"pull_requests":{},"agent":{"branch":null,"asked_hash":"db89517266a981f801bab4009346e3e2b25693b6835f47ab87060db56ccf409f","approved_hash":null,"task":null,"session":null,"may_start":false,"run":null,"carrying":[],"started_from":null,"pushed":null,"base":null,"remarks":[],"failures":0,"ci_streak":0,"muted":false,"publication":null,"free_review_used":false,"trouble":null},"approvals":[{"id":"approval-c91d4dd2620d4b512117","issue_id":"WEB-4","kind":"task","state":"pending","description":"A coding agent will work on this prompt in acme/web. Its branch will be pushed, and a pull request opened. A read-only review will run once the pull request opens, and its findings will be posted.","input":{"kind":"task","issue":"WEB-4","project":"WEB","prompt":"Add gift cards","create_pull_request":true,"review_after_publish":true},"input_hash":"db89517266a981f801bab4009346e3e2b25693b6835f47ab87060db56ccf409f","created_at":"2027-01-02T14:55:09.706181Z","expires_at":"2027-01-03T14:55:09.706181Z","decided_by":null}],"loop":{"enabled":false,"auto_merge":false},"cost_usd":0.0,"rounds_posted":0,"unbilled":[],"heard":[],"closed":false,"serial":1798901709706}');
CREATE TABLE log_chunks (
	run_id VARCHAR NOT NULL, 
	position INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	text VARCHAR NOT NULL, 
	CONSTRAINT pk_log_chunks PRIMARY KEY (run_id, position)
);
INSERT INTO "log_chunks" VALUES('run-10fbc06a3ebf407c3c4d',0,1.79890170760438609116e+09,'Reviewing e9666668f6de against 5842653b2b7a: 1 changed file
Running tests at the head: python3 -m unittest
tests ended with status 1 after 0.0 s
  | FF
  | ======================================================================
  | FAIL: test_count (test_cart.Cart.test_count)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 10, in test_count
  |     self.assertEqual(cart.count([1, 2]), 2)
  | AssertionError: 3 != 2
  | 
  | ======================================================================
  | FAIL: test_total_adds_prices (test_cart.Cart.test_total_adds_prices)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 7, in test_total_adds_prices
  |     self.assertEqual(cart.total([1, 2]), 3)
  | AssertionError: 2 != 3
  | 
  | ----------------------------------------------------------------------
  | Ran 2 tests in 0.000s
  | 
  | FAILED (failures=2)
Running tests at the head, again: python3 -m unittest
tests ended with status 1 after 0.0 s
  | FF
  | ======================================================================
  | FAIL: test_count (test_cart.Cart.test_count)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 10, in test_count
  |     self.assertEqual(cart.count([1, 2]), 2)
  | AssertionError: 3 != 2
  | 
  | ======================================================================
  | FAIL: test_total_adds_prices (test_cart.Cart.test_total_adds_prices)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 7, in test_total_adds_prices
  |     self.assertEqual(cart.total([1, 2]), 3)
  | AssertionError: 2 != 3
  | 
  | ----------------------------------------------------------------------
  | Ran 2 tests in 0.000s
  | 
  | FAILED (failures=2)
Running tests at the merge base: python3 -m unittest
tests ended with status 0 after 0.0 s
Verdict: changes requested
');
INSERT INTO "log_chunks" VALUES('run-10b76a5d0ad0eabdc28d',0,1.79890170807994508742e+09,'Reviewing 4877ef78b7e5 against 5842653b2b7a: 2 changed files
Running tests at the head: python3 -m unittest
tests ended with status 0 after 0.0 s
Running tests with the merge base''s tests: python3 -m unittest
tests ended with status 1 after 0.0 s
  | FF
  | ======================================================================
  | FAIL: test_count (test_cart.Cart.test_count)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 10, in test_count
  |     self.assertEqual(cart.count([1, 2]), 2)
  | AssertionError: 3 != 2
  | 
  | ======================================================================
  | FAIL: test_total_adds_prices (test_cart.Cart.test_total_adds_prices)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 7, in test_total_adds_prices
  |     self.assertEqual(cart.total([1, 2]), 3)
  | AssertionError: 2 != 3
  | 
  | ----------------------------------------------------------------------
  | Ran 2 tests in 0.000s
  | 
  | FAILED (failures=2)
Running tests with the merge base''s tests, again: python3 -m unittest
tests ended with status 1 after 0.0 s
  | FF
  | ======================================================================
  | FAIL: test_count (test_cart.Cart.test_count)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 10, in test_count
  |     self.assertEqual(cart.count([1, 2]), 2)
  | AssertionError: 3 != 2
  | 
  | ======================================================================
  | FAIL: test_total_adds_prices (test_cart.Cart.test_total_adds_prices)
  | ----------------------------------------------------------------------
  | Traceback (most recent call last):
  |   File "/src/test_cart.py", line 7, in test_total_adds_prices
  |     self.assertEqual(cart.total([1, 2]), 3)
  | AssertionError: 2 != 3
  | 
  | ----------------------------------------------------------------------
  | Ran 2 tests in 0.000s
  | 
  | FAILED (failures=2)
Running tests at the merge base: python3 -m unittest
tests ended with status 0 after 0.0 s
Running tests with the new tests on the old code: python3 -m unittest
tests ended with status 0 after 0.0 s
Verdict: commented
');
INSERT INTO "log_chunks" VALUES('run-a9b839885bf7f73e130b',0,1.79890170841422510151e+09,'Reviewing 0964d2ff95eb against 5842653b2b7a: 1 changed file
Running tests at the head: python3 -m unittest
tests ended with status 0 after 0.0 s
Verdict: approved
');
INSERT INTO "log_chunks" VALUES('run-0b698168d3e95adf2f92',0,1.79890170856989908216e+09,'Reviewing 99e6caff8637 against 50013b7ee9ad: 1 changed file
Running tests at the head: no-such-program
tests ended with status 127 after 0.0 s
  | /bin/sh: 1: no-such-program: not found
Verdict: commented
');
INSERT INTO "log_chunks" VALUES('run-95bf3f3201fb6973d107',0,1.7989017087404079437e+09,'Reviewing 60a78bb8896c against 43d17dca8cec: 1 changed file
openai-chat:scripted is reading the change.
Taking a second look at 2 of the model''s findings.
Verdict: changes requested
');
INSERT INTO "log_chunks" VALUES('run-ebade10dea2657256cd6',0,1.79890170893202304839e+09,'Reviewing 856648074dfc against 43d17dca8cec: 1 changed file
openai-chat:scripted is reading the change.
Taking a second look at 1 of the model''s findings.
Verdict: changes requested
');
INSERT INTO "log_chunks" VALUES('run-83d13083ad95fe2d1223',1,1798901709.52227,'Finished turn 1.
');
INSERT INTO "log_chunks" VALUES('run-83d13083ad95fe2d1223',2,1.79890170954934096336e+09,'Pushed b4e2bf488f38db105692290527fd4e913dce3ed1 to agent/web-3-add-discounts
');
INSERT INTO "log_chunks" VALUES('run-dfe0a6f107f6d7afb150',0,1.79890170963021397585e+09,'Reviewing b4e2bf488f38 against 43d17dca8cec: 1 changed file
openai-chat:scripted is reading the change.
Taking a second look at 1 of the model''s findings.
Verdict: changes requested
');
CREATE TABLE outbox (
	id TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	body BLOB NOT NULL, 
	traceparent TEXT, 
	timer TEXT, 
	due_at DOUBLE NOT NULL, 
	epoch TEXT NOT NULL, 
	CONSTRAINT pk_outbox PRIMARY KEY (id)
);
INSERT INTO "outbox" VALUES('a43aa46dfee7414bbb716d9077f0f3cb','patchgate.v1.cycles.issue_due',X'7B2269737375655F6964223A225745422D34227D',NULL,'WEB-4',1.79898810970618104935e+09,'');
CREATE TABLE pauses (
	at DOUBLE NOT NULL, 
	actor VARCHAR NOT NULL, 
	CONSTRAINT pk_pauses PRIMARY KEY (at)
);
CREATE TABLE reports (
	round_id VARCHAR NOT NULL, 
	report VARCHAR NOT NULL, 
	CONSTRAINT pk_reports PRIMARY KEY (round_id)
);
INSERT INTO "reports" VALUES('round-d6ea65da36c8fbcdb9ed','{"verdict":"changes_requested","summary":"2 findings (2 high), 2 reproduced.","head":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","merge_base":"5842653b2b7a1759c925e0fcdc01b19f9d404150","complete":true,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"findings":[{"id":"ae121378dcb9","severity":"high","title":"test_cart.Cart.test_count fails","detail":"The tests check shows this twice at the head, and not at the merge base.","path":"cart.py","line":2,"start_line":null,"source":"check","proof":"reproduced","evidence":"$ python3 -m unittest\nTraceback (most recent call last):\n  File \"/src/test_cart.py\", line 10, in test_count\n    self.assertEqual(cart.count([1, 2]), 2)\nAssertionError: 3 != 2","suggestion":null,"suggestion_verified":false,"reproduction":{"files":{},"command":"python3 -m unittest"},"check":"tests","test":"test_cart.Cart.test_count","tests_from":null,"carried":false,"advisory":false},{"id":"b78487fa81ce","severity":"high","title":"test_cart.Cart.test_total_adds_prices fails","detail":"The tests check shows this twice at the head, and not at the merge base.","path":"cart.py","line":2,"start_line":null,"source":"check","proof":"reproduced","evidence":"$ python3 -m unittest\nTraceback (most recent call last):\n  File \"/src/test_cart.py\", line 7, in test_total_adds_prices\n    self.assertEqual(cart.total([1, 2]), 3)\nAssertionError: 2 != 3","suggestion":null,"suggestion_verified":false,"reproduction":{"files":{},"command":"python3 -m unittest"},"check":"tests","test":"test_cart.Cart.test_total_adds_prices","tests_from":null,"carried":false,"advisory":false}],"fixed":[],"steps":[{"name":"tests","outcome":"failed","detail":"2 newly failing"}],"notes":[],"omissions":[],"model":null,"could_approve":true,"hunks":{"cart.py":[[1,6]]},"phases":{"fetch":0.048,"diff":0.008,"checks":0.151,"audit":0.0}}');
INSERT INTO "reports" VALUES('round-832a1c2d44c6794011f3','{"verdict":"commented","summary":"2 findings (2 medium), 2 reproduced.","head":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","merge_base":"5842653b2b7a1759c925e0fcdc01b19f9d404150","complete":true,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"findings":[{"id":"ae121378dcb9","severity":"medium","title":"test_cart.Cart.test_count fails with the merge base''s tests","detail":"This change edits, skips or deletes tests. As they were at the merge base, they pass on the old code and fail here on the new, so behaviour changed without the suite showing it. If that is intended, say so in the description; if not, restore the test and mend the code.","path":"cart.py","line":2,"start_line":null,"source":"audit","proof":"reproduced","evidence":"$ python3 -m unittest\nTraceback (most recent call last):\n  File \"/src/test_cart.py\", line 10, in test_count\n    self.assertEqual(cart.count([1, 2]), 2)\nAssertionError: 3 != 2","suggestion":null,"suggestion_verified":false,"reproduction":{"files":{},"command":"git restore --source=5842653b2b7a -- test_cart.py\npython3 -m unittest"},"check":"tests","test":"test_cart.Cart.test_count","tests_from":null,"carried":false,"advisory":false},{"id":"b78487fa81ce","severity":"medium","title":"test_cart.Cart.test_total_adds_prices fails with the merge base''s tests","detail":"This change edits, skips or deletes tests. As they were at the merge base, they pass on the old code and fail here on the new, so behaviour changed without the suite showing it. If that is intended, say so in the description; if not, restore the test and mend the code.","path":"cart.py","line":2,"start_line":null,"source":"audit","proof":"reproduced","evidence":"$ python3 -m unittest\nTraceback (most recent call last):\n  File \"/src/test_cart.py\", line 7, in test_total_adds_prices\n    self.assertEqual(cart.total([1, 2]), 3)\nAssertionError: 2 != 3","suggestion":null,"suggestion_verified":false,"reproduction":{"files":{},"command":"git restore --source=5842653b2b7a -- test_cart.py\npython3 -m unittest"},"check":"tests","test":"test_cart.Cart.test_total_adds_prices","tests_from":null,"carried":false,"advisory":false}],"fixed":[],"steps":[{"name":"tests","outcome":"passed","detail":"1 passed"},{"name":"test audit","outcome":"failed","detail":"2 failures with the old tests"},{"name":"new tests","outcome":"passed","detail":"none fails without this change"}],"notes":["The new and edited tests also pass on the old code, so none depends on this change."],"omissions":[],"model":null,"could_approve":true,"hunks":{"cart.py":[[1,6]]},"phases":{"fetch":0.029,"diff":0.005,"checks":0.048,"audit":0.194}}');
INSERT INTO "reports" VALUES('round-6e5dd6c0953f6ca1bba6','{"verdict":"approved","summary":"No findings.","head":"0964d2ff95ebd3c269e417af593c69ec207b28eb","merge_base":"5842653b2b7a1759c925e0fcdc01b19f9d404150","complete":true,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"findings":[],"fixed":[],"steps":[{"name":"tests","outcome":"passed","detail":"2 passed"}],"notes":[],"omissions":[],"model":null,"could_approve":true,"hunks":{},"phases":{"fetch":0.027,"diff":0.005,"checks":0.046,"audit":0.0}}');
INSERT INTO "reports" VALUES('round-321e98678d31839bfaf3','{"verdict":"commented","summary":"No findings. This is not an approval: the review is incomplete.","head":"99e6caff86371924adb65935ecf53ee1b496ad39","merge_base":"50013b7ee9ad120c9bb41de84d2fa735946eda0e","complete":false,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"findings":[],"fixed":[],"steps":[{"name":"tests","outcome":"unusable","detail":"could not start: /bin/sh: 1: no-such-program: not found"}],"notes":[],"omissions":["The tests check could not start: /bin/sh: 1: no-such-program: not found"],"model":null,"could_approve":false,"hunks":{},"phases":{"fetch":0.032,"diff":0.006,"checks":0.019,"audit":0.0}}');
INSERT INTO "reports" VALUES('round-a016ebc21ceda68cf4cb','{"verdict":"changes_requested","summary":"A scripted review.\n\n2 findings (2 high), 0 reproduced.","head":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","merge_base":"43d17dca8cec80d48388f1267e936292049101fe","complete":true,"usage":{"input_tokens":5596,"output_tokens":133,"cached_tokens":0,"requests":3,"cost_usd":null},"findings":[{"id":"agent-271bb8da405faa","severity":"high","title":"The total is wrong","detail":"The script says so.","path":"cart.py","line":2,"start_line":null,"source":"agent","proof":"unproven","evidence":"","suggestion":null,"suggestion_verified":false,"reproduction":null,"check":null,"test":null,"tests_from":null,"carried":false,"advisory":false},{"id":"agent-b4e776c2528a51","severity":"high","title":"The count is wrong","detail":"The script says so.","path":"cart.py","line":6,"start_line":null,"source":"agent","proof":"unproven","evidence":"","suggestion":null,"suggestion_verified":false,"reproduction":null,"check":null,"test":null,"tests_from":null,"carried":false,"advisory":false}],"fixed":[],"steps":[{"name":"model","outcome":"failed","detail":"openai-chat:scripted read the change"}],"notes":["No check is configured or was detected. `patchgate init` writes a start."],"omissions":[],"model":"openai-chat:scripted","could_approve":true,"hunks":{"cart.py":[[1,6]]},"phases":{"fetch":0.033,"diff":0.005,"checks":0.0,"audit":0.0,"model":0.037}}');
INSERT INTO "reports" VALUES('round-1fe1fddc4d309546750d','{"verdict":"changes_requested","summary":"A scripted review.\n\n1 finding (1 high), 0 reproduced.","head":"856648074dfcf2c6ec1757326e13129d152e9487","merge_base":"43d17dca8cec80d48388f1267e936292049101fe","complete":true,"usage":{"input_tokens":4063,"output_tokens":75,"cached_tokens":0,"requests":2,"cost_usd":null},"findings":[{"id":"agent-440f87a51a2e0d","severity":"high","title":"The comment is wrong","detail":"The script says so.","path":"cart.py","line":7,"start_line":null,"source":"agent","proof":"unproven","evidence":"","suggestion":null,"suggestion_verified":false,"reproduction":null,"check":null,"test":null,"tests_from":null,"carried":false,"advisory":false}],"fixed":[],"steps":[{"name":"model","outcome":"failed","detail":"openai-chat:scripted read the change"}],"notes":["No check is configured or was detected. `patchgate init` writes a start."],"omissions":[],"model":"openai-chat:scripted","could_approve":true,"hunks":{"cart.py":[[4,7]]},"phases":{"fetch":0.026,"diff":0.003,"checks":0.0,"audit":0.0,"model":0.013}}');
INSERT INTO "reports" VALUES('round-308e48dd43821c93e0e1','{"verdict":"changes_requested","summary":"A scripted review.\n\n1 finding (1 high), 0 reproduced.","head":"b4e2bf488f38db105692290527fd4e913dce3ed1","merge_base":"43d17dca8cec80d48388f1267e936292049101fe","complete":true,"usage":{"input_tokens":4157,"output_tokens":75,"cached_tokens":0,"requests":2,"cost_usd":null},"findings":[{"id":"agent-e6c1a0b51a2e0d","severity":"high","title":"The comment is wrong","detail":"The script says so.","path":"cart.py","line":7,"start_line":null,"source":"agent","proof":"unproven","evidence":"","suggestion":null,"suggestion_verified":false,"reproduction":null,"check":null,"test":null,"tests_from":null,"carried":false,"advisory":false}],"fixed":[],"steps":[{"name":"model","outcome":"failed","detail":"openai-chat:scripted read the change"}],"notes":["No check is configured or was detected. `patchgate init` writes a start."],"omissions":[],"model":"openai-chat:scripted","could_approve":true,"hunks":{"cart.py":[[4,7]]},"phases":{"fetch":0.026,"diff":0.003,"checks":0.0,"audit":0.0,"model":0.013}}');
CREATE TABLE runs (
	seq INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	issue_id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	state VARCHAR NOT NULL, 
	claim VARCHAR, 
	host_id VARCHAR, 
	ready_at DOUBLE, 
	claimed_at DOUBLE, 
	ended_at DOUBLE, 
	sha VARCHAR, 
	base VARCHAR, 
	log_size INTEGER NOT NULL, 
	"view" VARCHAR NOT NULL, 
	CONSTRAINT pk_runs PRIMARY KEY (seq), 
	CONSTRAINT uq_runs_id UNIQUE (id)
);
INSERT INTO "runs" VALUES(1,'run-10fbc06a3ebf407c3c4d','LIB-1','LIB','review','finished','0eb19e6ee64447029a0f597750f8d025',NULL,1.79890170737093591695e+09,1.79890170738003206257e+09,1.79890170760637903213e+09,'e9666668f6ded5efb42d54a6f8e2b662ed454ca7','main',2191,'{"id":"run-10fbc06a3ebf407c3c4d","kind":"review","state":"finished","number":1,"round_id":"round-d6ea65da36c8fbcdb9ed","cycle_id":"cycle-3f63dc45f0e18dca15f6","host":null,"error":null,"started_at":"2027-01-02T14:55:07.380032Z","ended_at":"2027-01-02T14:55:07.606379Z","usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{"fetch":0.048,"diff":0.008,"checks":0.151,"audit":0.0}}');
INSERT INTO "runs" VALUES(2,'run-10b76a5d0ad0eabdc28d','LIB-2','LIB','review','finished','d1dc5b87e9e543eab329ae71ab63062b',NULL,1.79890170779438710209e+09,1.79890170779846096044e+09,1.79890170808154511452e+09,'4877ef78b7e515e0c9b6a31b3de3259e06bc0a23','main',2409,'{"id":"run-10b76a5d0ad0eabdc28d","kind":"review","state":"finished","number":2,"round_id":"round-832a1c2d44c6794011f3","cycle_id":"cycle-1bd6cc6e37e294823eef","host":null,"error":null,"started_at":"2027-01-02T14:55:07.798461Z","ended_at":"2027-01-02T14:55:08.081545Z","usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{"fetch":0.029,"diff":0.005,"checks":0.048,"audit":0.194}}');
INSERT INTO "runs" VALUES(3,'run-a9b839885bf7f73e130b','LIB-3','LIB','review','finished','ac00848fce834468b4982efa7d2e0250',NULL,1.79890170832635903352e+09,1.79890170833014297483e+09,1798901708.4156,'0964d2ff95ebd3c269e417af593c69ec207b28eb','main',163,'{"id":"run-a9b839885bf7f73e130b","kind":"review","state":"finished","number":3,"round_id":"round-6e5dd6c0953f6ca1bba6","cycle_id":"cycle-0ef00e5a606c66f73461","host":null,"error":null,"started_at":"2027-01-02T14:55:08.330143Z","ended_at":"2027-01-02T14:55:08.415600Z","usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{"fetch":0.027,"diff":0.005,"checks":0.046,"audit":0.0}}');
INSERT INTO "runs" VALUES(4,'run-0b698168d3e95adf2f92','OPS-1','OPS','review','finished','2b577b5362b34e3b85ebafbb00cbbe8b',NULL,1.79890170850311207771e+09,1.79890170850834298131e+09,1.79890170857101297377e+09,'99e6caff86371924adb65935ecf53ee1b496ad39','main',205,'{"id":"run-0b698168d3e95adf2f92","kind":"review","state":"finished","number":1,"round_id":"round-321e98678d31839bfaf3","cycle_id":"cycle-43c378f1d61c9f5a10f7","host":null,"error":null,"started_at":"2027-01-02T14:55:08.508343Z","ended_at":"2027-01-02T14:55:08.571013Z","usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{"fetch":0.032,"diff":0.006,"checks":0.019,"audit":0.0}}');
INSERT INTO "runs" VALUES(5,'run-95bf3f3201fb6973d107','WEB-1','WEB','review','finished','9c91f474b1b149d89c521a4a7cd50581',NULL,1.79890170865700411801e+09,1.79890170866137599943e+09,1798901708.74163,'60a78bb8896c4de8f49ed1989d70a02f18b16d47','main',182,'{"id":"run-95bf3f3201fb6973d107","kind":"review","state":"finished","number":2,"round_id":"round-a016ebc21ceda68cf4cb","cycle_id":"cycle-87f28b913b27ff0aeea3","host":null,"error":null,"started_at":"2027-01-02T14:55:08.661376Z","ended_at":"2027-01-02T14:55:08.741630Z","usage":{"input_tokens":5596,"output_tokens":133,"cached_tokens":0,"requests":3,"cost_usd":null},"phases":{"fetch":0.033,"diff":0.005,"checks":0.0,"audit":0.0,"model":0.037}}');
INSERT INTO "runs" VALUES(6,'run-ebade10dea2657256cd6','WEB-2','WEB','review','finished','e2284713702c40c1bbbec0d91f07f892',NULL,1.79890170888047909742e+09,1.7989017088845849037e+09,1.79890170893311905856e+09,'856648074dfcf2c6ec1757326e13129d152e9487','main',182,'{"id":"run-ebade10dea2657256cd6","kind":"review","state":"finished","number":3,"round_id":"round-1fe1fddc4d309546750d","cycle_id":"cycle-786f928d3aa1c3c610d1","host":null,"error":null,"started_at":"2027-01-02T14:55:08.884585Z","ended_at":"2027-01-02T14:55:08.933119Z","usage":{"input_tokens":4063,"output_tokens":75,"cached_tokens":0,"requests":2,"cost_usd":null},"phases":{"fetch":0.026,"diff":0.003,"checks":0.0,"audit":0.0,"model":0.013}}');
INSERT INTO "runs" VALUES(7,'run-83d13083ad95fe2d1223','WEB-3','WEB','agent','finished','33937ecf127a4488a260a541e6927e8a','f20b2980cb8f',1.79890170941174292566e+09,NULL,1.79890170955353093148e+09,NULL,NULL,315,'{"id":"run-83d13083ad95fe2d1223","kind":"agent","state":"finished","number":null,"round_id":null,"cycle_id":null,"host":"builder","error":null,"started_at":"2027-01-02T14:55:09.441104Z","ended_at":"2027-01-02T14:55:09.553531Z","usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{}}');
INSERT INTO "runs" VALUES(8,'run-dfe0a6f107f6d7afb150','WEB-3','WEB','review','finished','890be535b64b45f08b73c8534f39c9f0',NULL,1.79890170957988905909e+09,1.79890170958359193803e+09,1.79890170963124299049e+09,'b4e2bf488f38db105692290527fd4e913dce3ed1','main',182,'{"id":"run-dfe0a6f107f6d7afb150","kind":"review","state":"finished","number":4,"round_id":"round-308e48dd43821c93e0e1","cycle_id":"cycle-91375d8b947a9f829050","host":null,"error":null,"started_at":"2027-01-02T14:55:09.583592Z","ended_at":"2027-01-02T14:55:09.631243Z","usage":{"input_tokens":4157,"output_tokens":75,"cached_tokens":0,"requests":2,"cost_usd":null},"phases":{"fetch":0.026,"diff":0.003,"checks":0.0,"audit":0.0,"model":0.013}}');
INSERT INTO "runs" VALUES(9,'run-1d48c9a7cd4ed9ad846f','WEB-3','WEB','agent','queued',NULL,'f20b2980cb8f',1.79890170968076705928e+09,NULL,NULL,NULL,NULL,0,'{"id":"run-1d48c9a7cd4ed9ad846f","kind":"agent","state":"queued","number":null,"round_id":null,"cycle_id":null,"host":"builder","error":null,"started_at":null,"ended_at":null,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"requests":0,"cost_usd":null},"phases":{}}');
CREATE TABLE runtime_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT runtime_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "runtime_version" VALUES('0001');
CREATE TABLE service_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT service_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "service_version" VALUES('0001');
CREATE TABLE shelves (
	project VARCHAR NOT NULL, 
	shelf VARCHAR NOT NULL, 
	issues INTEGER NOT NULL, 
	CONSTRAINT pk_shelves PRIMARY KEY (project, shelf)
);
INSERT INTO "shelves" VALUES('LIB','reviewing tracking calm',0);
INSERT INTO "shelves" VALUES('LIB','changes_requested tracking calm',1);
INSERT INTO "shelves" VALUES('LIB','ready_for_review tracking calm',1);
INSERT INTO "shelves" VALUES('LIB','approved tracking calm',1);
INSERT INTO "shelves" VALUES('OPS','reviewing tracking calm',0);
INSERT INTO "shelves" VALUES('OPS','ready_for_review tracking attention',1);
INSERT INTO "shelves" VALUES('WEB','reviewing tracking calm',0);
INSERT INTO "shelves" VALUES('WEB','changes_requested tracking calm',2);
INSERT INTO "shelves" VALUES('WEB','todo task attention',1);
INSERT INTO "shelves" VALUES('WEB','todo task calm',1);
INSERT INTO "shelves" VALUES('WEB','in_progress task calm',0);
INSERT INTO "shelves" VALUES('WEB','reviewing task calm',0);
CREATE TABLE tallies (
	day VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	amount BIGINT NOT NULL, 
	CONSTRAINT pk_tallies PRIMARY KEY (day, project, name)
);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','changes_requested',1);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','findings',4);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','reproduced',4);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','review_ms',666);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','dismissed',2);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','commented',1);
INSERT INTO "tallies" VALUES('2027-01-02','LIB','approved',1);
INSERT INTO "tallies" VALUES('2027-01-02','OPS','commented',1);
INSERT INTO "tallies" VALUES('2027-01-02','OPS','review_ms',80);
INSERT INTO "tallies" VALUES('2027-01-02','WEB','changes_requested',3);
INSERT INTO "tallies" VALUES('2027-01-02','WEB','findings',4);
INSERT INTO "tallies" VALUES('2027-01-02','WEB','review_ms',263);
INSERT INTO "tallies" VALUES('2027-01-02','WEB','dismissed',2);
CREATE TABLE terms (
	term VARCHAR NOT NULL, 
	seq BIGINT NOT NULL, 
	CONSTRAINT pk_terms PRIMARY KEY (term, seq)
)
 WITHOUT ROWID

;
INSERT INTO "terms" VALUES('#1',1);
INSERT INTO "terms" VALUES('#1',4);
INSERT INTO "terms" VALUES('#2',2);
INSERT INTO "terms" VALUES('#2',5);
INSERT INTO "terms" VALUES('#3',3);
INSERT INTO "terms" VALUES('#3',6);
INSERT INTO "terms" VALUES('#4',7);
INSERT INTO "terms" VALUES('1',1);
INSERT INTO "terms" VALUES('1',4);
INSERT INTO "terms" VALUES('1',5);
INSERT INTO "terms" VALUES('2',2);
INSERT INTO "terms" VALUES('2',5);
INSERT INTO "terms" VALUES('2',6);
INSERT INTO "terms" VALUES('3',3);
INSERT INTO "terms" VALUES('3',6);
INSERT INTO "terms" VALUES('3',7);
INSERT INTO "terms" VALUES('4',7);
INSERT INTO "terms" VALUES('4',8);
INSERT INTO "terms" VALUES('a',3);
INSERT INTO "terms" VALUES('a',7);
INSERT INTO "terms" VALUES('a',8);
INSERT INTO "terms" VALUES('ad',7);
INSERT INTO "terms" VALUES('ad',8);
INSERT INTO "terms" VALUES('add',7);
INSERT INTO "terms" VALUES('add',8);
INSERT INTO "terms" VALUES('b',1);
INSERT INTO "terms" VALUES('br',1);
INSERT INTO "terms" VALUES('bre',1);
INSERT INTO "terms" VALUES('brea',1);
INSERT INTO "terms" VALUES('break',1);
INSERT INTO "terms" VALUES('c',3);
INSERT INTO "terms" VALUES('c',4);
INSERT INTO "terms" VALUES('c',8);
INSERT INTO "terms" VALUES('ca',4);
INSERT INTO "terms" VALUES('ca',8);
INSERT INTO "terms" VALUES('can',4);
INSERT INTO "terms" VALUES('cann',4);
INSERT INTO "terms" VALUES('canno',4);
INSERT INTO "terms" VALUES('cannot',4);
INSERT INTO "terms" VALUES('car',8);
INSERT INTO "terms" VALUES('card',8);
INSERT INTO "terms" VALUES('cards',8);
INSERT INTO "terms" VALUES('ch',3);
INSERT INTO "terms" VALUES('ch',4);
INSERT INTO "terms" VALUES('cha',3);
INSERT INTO "terms" VALUES('chan',3);
INSERT INTO "terms" VALUES('chang',3);
INSERT INTO "terms" VALUES('change',3);
INSERT INTO "terms" VALUES('che',4);
INSERT INTO "terms" VALUES('chec',4);
INSERT INTO "terms" VALUES('check',4);
INSERT INTO "terms" VALUES('cl',3);
INSERT INTO "terms" VALUES('cle',3);
INSERT INTO "terms" VALUES('clea',3);
INSERT INTO "terms" VALUES('clean',3);
INSERT INTO "terms" VALUES('d',5);
INSERT INTO "terms" VALUES('d',6);
INSERT INTO "terms" VALUES('d',7);
INSERT INTO "terms" VALUES('de',5);
INSERT INTO "terms" VALUES('de',6);
INSERT INTO "terms" VALUES('def',5);
INSERT INTO "terms" VALUES('def',6);
INSERT INTO "terms" VALUES('defe',5);
INSERT INTO "terms" VALUES('defe',6);
INSERT INTO "terms" VALUES('defec',5);
INSERT INTO "terms" VALUES('defec',6);
INSERT INTO "terms" VALUES('defect',5);
INSERT INTO "terms" VALUES('defect',6);
INSERT INTO "terms" VALUES('defects',5);
INSERT INTO "terms" VALUES('di',7);
INSERT INTO "terms" VALUES('dis',7);
INSERT INTO "terms" VALUES('disc',7);
INSERT INTO "terms" VALUES('disco',7);
INSERT INTO "terms" VALUES('discou',7);
INSERT INTO "terms" VALUES('discoun',7);
INSERT INTO "terms" VALUES('discount',7);
INSERT INTO "terms" VALUES('discounts',7);
INSERT INTO "terms" VALUES('g',8);
INSERT INTO "terms" VALUES('gi',8);
INSERT INTO "terms" VALUES('gif',8);
INSERT INTO "terms" VALUES('gift',8);
INSERT INTO "terms" VALUES('i',4);
INSERT INTO "terms" VALUES('it',4);
INSERT INTO "terms" VALUES('its',4);
INSERT INTO "terms" VALUES('lib',1);
INSERT INTO "terms" VALUES('lib',2);
INSERT INTO "terms" VALUES('lib',3);
INSERT INTO "terms" VALUES('lib-1',1);
INSERT INTO "terms" VALUES('lib-2',2);
INSERT INTO "terms" VALUES('lib-3',3);
INSERT INTO "terms" VALUES('o',6);
INSERT INTO "terms" VALUES('on',6);
INSERT INTO "terms" VALUES('one',6);
INSERT INTO "terms" VALUES('ops',4);
INSERT INTO "terms" VALUES('ops-1',4);
INSERT INTO "terms" VALUES('p',1);
INSERT INTO "terms" VALUES('p',2);
INSERT INTO "terms" VALUES('p',3);
INSERT INTO "terms" VALUES('p',4);
INSERT INTO "terms" VALUES('p',5);
INSERT INTO "terms" VALUES('p',6);
INSERT INTO "terms" VALUES('pr',1);
INSERT INTO "terms" VALUES('pr',2);
INSERT INTO "terms" VALUES('pr',3);
INSERT INTO "terms" VALUES('pr',4);
INSERT INTO "terms" VALUES('pr',5);
INSERT INTO "terms" VALUES('pr',6);
INSERT INTO "terms" VALUES('s',2);
INSERT INTO "terms" VALUES('s',4);
INSERT INTO "terms" VALUES('sk',2);
INSERT INTO "terms" VALUES('ski',2);
INSERT INTO "terms" VALUES('skip',2);
INSERT INTO "terms" VALUES('st',4);
INSERT INTO "terms" VALUES('sta',4);
INSERT INTO "terms" VALUES('star',4);
INSERT INTO "terms" VALUES('start',4);
INSERT INTO "terms" VALUES('t',1);
INSERT INTO "terms" VALUES('t',2);
INSERT INTO "terms" VALUES('t',5);
INSERT INTO "terms" VALUES('te',1);
INSERT INTO "terms" VALUES('te',2);
INSERT INTO "terms" VALUES('tes',1);
INSERT INTO "terms" VALUES('tes',2);
INSERT INTO "terms" VALUES('test',1);
INSERT INTO "terms" VALUES('test',2);
INSERT INTO "terms" VALUES('tests',1);
INSERT INTO "terms" VALUES('tests',2);
INSERT INTO "terms" VALUES('tw',1);
INSERT INTO "terms" VALUES('tw',2);
INSERT INTO "terms" VALUES('tw',5);
INSERT INTO "terms" VALUES('two',1);
INSERT INTO "terms" VALUES('two',2);
INSERT INTO "terms" VALUES('two',5);
INSERT INTO "terms" VALUES('web',5);
INSERT INTO "terms" VALUES('web',6);
INSERT INTO "terms" VALUES('web',7);
INSERT INTO "terms" VALUES('web',8);
INSERT INTO "terms" VALUES('web-1',5);
INSERT INTO "terms" VALUES('web-2',6);
INSERT INTO "terms" VALUES('web-3',7);
INSERT INTO "terms" VALUES('web-4',8);
CREATE TABLE timeline (
	seq INTEGER NOT NULL, 
	issue_id VARCHAR NOT NULL, 
	item VARCHAR NOT NULL, 
	CONSTRAINT pk_timeline PRIMARY KEY (seq)
);
INSERT INTO "timeline" VALUES(1,'LIB-1','{"type":"pull_request_joined","reason":"#1 joined this issue.","at":"2027-01-02T14:55:07.370936Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(2,'LIB-1','{"type":"cycle_started","reason":"A cycle starts at e966666.","at":"2027-01-02T14:55:07.370936Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(3,'LIB-1','{"type":"review_queued","reason":"e966666 is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:07.370936Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(4,'LIB-1','{"type":"review_started","reason":"A runner is reviewing e966666.","at":"2027-01-02T14:55:07.380032Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(5,'LIB-1','{"type":"review_changes_requested","reason":"2 findings (2 high), 2 reproduced.","at":"2027-01-02T14:55:07.629901Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(6,'LIB-1','{"type":"finding_triaged","reason":"Marked as irrelevant: test_cart.Cart.test_count fails","at":"2027-01-02T14:55:07.688074Z","number":1,"actor":"maintainer"}');
INSERT INTO "timeline" VALUES(7,'LIB-2','{"type":"pull_request_joined","reason":"#2 joined this issue.","at":"2027-01-02T14:55:07.794387Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(8,'LIB-2','{"type":"cycle_started","reason":"A cycle starts at 4877ef7.","at":"2027-01-02T14:55:07.794387Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(9,'LIB-2','{"type":"review_queued","reason":"4877ef7 is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:07.794387Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(10,'LIB-2','{"type":"review_started","reason":"A runner is reviewing 4877ef7.","at":"2027-01-02T14:55:07.798461Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(11,'LIB-2','{"type":"review_commented","reason":"2 findings (2 medium), 2 reproduced.","at":"2027-01-02T14:55:08.097111Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(12,'LIB-2','{"type":"finding_triaged","reason":"Marked as irrelevant: test_cart.Cart.test_count fails with the merge base''s tests","at":"2027-01-02T14:55:08.225989Z","number":2,"actor":"maintainer"}');
INSERT INTO "timeline" VALUES(13,'LIB-3','{"type":"pull_request_joined","reason":"#3 joined this issue.","at":"2027-01-02T14:55:08.326359Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(14,'LIB-3','{"type":"cycle_started","reason":"A cycle starts at 0964d2f.","at":"2027-01-02T14:55:08.326359Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(15,'LIB-3','{"type":"review_queued","reason":"0964d2f is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:08.326359Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(16,'LIB-3','{"type":"review_started","reason":"A runner is reviewing 0964d2f.","at":"2027-01-02T14:55:08.330143Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(17,'LIB-3','{"type":"review_approved","reason":"No findings.","at":"2027-01-02T14:55:08.430623Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(18,'OPS-1','{"type":"pull_request_joined","reason":"#1 joined this issue.","at":"2027-01-02T14:55:08.503112Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(19,'OPS-1','{"type":"cycle_started","reason":"A cycle starts at 99e6caf.","at":"2027-01-02T14:55:08.503112Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(20,'OPS-1','{"type":"review_queued","reason":"99e6caf is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:08.503112Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(21,'OPS-1','{"type":"review_started","reason":"A runner is reviewing 99e6caf.","at":"2027-01-02T14:55:08.508343Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(22,'OPS-1','{"type":"review_commented","reason":"No findings. This is not an approval: the review is incomplete.","at":"2027-01-02T14:55:08.583564Z","number":1,"actor":null}');
INSERT INTO "timeline" VALUES(23,'WEB-1','{"type":"pull_request_joined","reason":"#2 joined this issue.","at":"2027-01-02T14:55:08.657004Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(24,'WEB-1','{"type":"cycle_started","reason":"A cycle starts at 60a78bb.","at":"2027-01-02T14:55:08.657004Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(25,'WEB-1','{"type":"review_queued","reason":"60a78bb is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:08.657004Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(26,'WEB-1','{"type":"review_started","reason":"A runner is reviewing 60a78bb.","at":"2027-01-02T14:55:08.661376Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(27,'WEB-1','{"type":"review_changes_requested","reason":"A scripted review.\n\n2 findings (2 high), 0 reproduced.","at":"2027-01-02T14:55:08.754861Z","number":2,"actor":null}');
INSERT INTO "timeline" VALUES(28,'WEB-1','{"type":"finding_triaged","reason":"Marked as irrelevant: The count is wrong","at":"2027-01-02T14:55:08.789586Z","number":2,"actor":"maintainer"}');
INSERT INTO "timeline" VALUES(29,'WEB-2','{"type":"pull_request_joined","reason":"#3 joined this issue.","at":"2027-01-02T14:55:08.880479Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(30,'WEB-2','{"type":"cycle_started","reason":"A cycle starts at 8566480.","at":"2027-01-02T14:55:08.880479Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(31,'WEB-2','{"type":"review_queued","reason":"8566480 is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:08.880479Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(32,'WEB-2','{"type":"review_started","reason":"A runner is reviewing 8566480.","at":"2027-01-02T14:55:08.884585Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(33,'WEB-2','{"type":"review_changes_requested","reason":"A scripted review.\n\n1 finding (1 high), 0 reproduced.","at":"2027-01-02T14:55:08.944830Z","number":3,"actor":null}');
INSERT INTO "timeline" VALUES(34,'WEB-2','{"type":"finding_triaged","reason":"Marked as irrelevant: The comment is wrong","at":"2027-01-02T14:55:08.979264Z","number":3,"actor":"maintainer"}');
INSERT INTO "timeline" VALUES(35,'WEB-3','{"type":"approval_requested","reason":"A coding agent will work on this prompt in acme/web. Its branch will be pushed, and a pull request opened. A read-only review will run once the pull request opens, and its findings will be posted.","at":"2027-01-02T14:55:09.404698Z","number":null,"actor":null}');
INSERT INTO "timeline" VALUES(36,'WEB-3','{"type":"approval_approved","reason":"The task approval is approved. admin approved it.","at":"2027-01-02T14:55:09.411743Z","number":null,"actor":"admin"}');
INSERT INTO "timeline" VALUES(37,'WEB-3','{"type":"agent_started","reason":"command:sh is working on builder.","at":"2027-01-02T14:55:09.441104Z","number":null,"actor":null}');
INSERT INTO "timeline" VALUES(38,'WEB-3','{"type":"agent_finished","reason":"Finished turn 1.","at":"2027-01-02T14:55:09.553531Z","number":null,"actor":null}');
INSERT INTO "timeline" VALUES(39,'WEB-3','{"type":"pull_request_opened","reason":"#4 was opened from agent/web-3-add-discounts.","at":"2027-01-02T14:55:09.569151Z","number":null,"actor":null}');
INSERT INTO "timeline" VALUES(40,'WEB-3','{"type":"pull_request_joined","reason":"#4 joined this issue.","at":"2027-01-02T14:55:09.579889Z","number":4,"actor":null}');
INSERT INTO "timeline" VALUES(41,'WEB-3','{"type":"cycle_started","reason":"A cycle starts at b4e2bf4.","at":"2027-01-02T14:55:09.579889Z","number":4,"actor":null}');
INSERT INTO "timeline" VALUES(42,'WEB-3','{"type":"review_queued","reason":"b4e2bf4 is ready for review. Reviews do not wait for CI.","at":"2027-01-02T14:55:09.579889Z","number":4,"actor":null}');
INSERT INTO "timeline" VALUES(43,'WEB-3','{"type":"review_started","reason":"A runner is reviewing b4e2bf4.","at":"2027-01-02T14:55:09.583592Z","number":4,"actor":null}');
INSERT INTO "timeline" VALUES(44,'WEB-3','{"type":"review_changes_requested","reason":"A scripted review.\n\n1 finding (1 high), 0 reproduced.","at":"2027-01-02T14:55:09.680767Z","number":4,"actor":null}');
INSERT INTO "timeline" VALUES(45,'WEB-4','{"type":"approval_requested","reason":"A coding agent will work on this prompt in acme/web. Its branch will be pushed, and a pull request opened. A read-only review will run once the pull request opens, and its findings will be posted.","at":"2027-01-02T14:55:09.706181Z","number":null,"actor":null}');
CREATE INDEX ix_inbox_at ON inbox (at);
CREATE INDEX ix_outbox_epoch_due_at ON outbox (epoch, due_at);
CREATE INDEX ix_outbox_timer ON outbox (timer);
CREATE INDEX ix_approvals_issue_id_seq ON approvals (issue_id, seq);
CREATE INDEX ix_approvals_shelf_seq ON approvals (shelf, seq);
CREATE INDEX ix_issues_awaits_permission_in ON issues (awaits_permission_in);
CREATE INDEX ix_issues_host_id ON issues (host_id);
CREATE INDEX ix_issues_project_shelf_seq ON issues (project, shelf, seq);
CREATE INDEX ix_issues_shelf_seq ON issues (shelf, seq);
CREATE INDEX ix_log_chunks_at ON log_chunks (at);
CREATE INDEX ix_runs_claim ON runs (claim);
CREATE INDEX ix_runs_issue_id_seq ON runs (issue_id, seq);
CREATE INDEX ix_runs_project_claimed_at ON runs (project, claimed_at);
CREATE INDEX ix_runs_state_kind_project_ready_at ON runs (state, kind, project, ready_at);
CREATE INDEX ix_timeline_issue_id_seq ON timeline (issue_id, seq);
COMMIT;
