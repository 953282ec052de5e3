"""The word lists: English, French and Chinese. No logic lives here.

Phrases are lower case and separated by commas. `^` ties a phrase to the start of a sentence.
"""

from enum import Enum


class Cue(Enum):
    """What a sentence is doing, and the phrases that show it."""

    __hash__ = object.__hash__  # several times faster than Enum's own

    # Knowledge
    DIAGNOSIS = """root cause, root causes, the cause, the problem, the real issue, the bug,
        caused by, culprit, turns out, the reason, was caused, fails because, failed because,
        happens because, happened because, failing because, le problème, la cause, cause racine,
        根因, 根本原因, 原因是, 問題在, 问题在, 問題是, 问题是, real cause, real root cause,
        actual cause, actual root cause, real problem, actual problem, real issue, actual issue,
        real culprit, vraie cause, vrai problème, 真正的原因, 真正原因, ^issue, ^problem, ^bug,
        ^cause, known bug, confirmed bug, real bug, traced to, found the issue, found the bug,
        found the problem, ^found it, see the problem, see the issue, 找到問題, 找到问题, issue is,
        issue was, problem is, problem was, a bug where, occurs because, occurred because,
        occurring because, happening because, is due to, was due to, vient de, venait de, ^it was a,
        ^it was the, explanation is"""
    REASON = """because, since, so that, so the, so it, so a, so each, so every, so they, so we,
        so no, so all, so any, so only, so there, so when, so if, due to, which means, meaning,
        causing, causes, caused, otherwise, to avoid, to prevent, avoids, prevents, leads to,
        which is why, that's why, therefore, as a result, resulting in, parce que, car, donc,
        puisque, afin de, pour éviter, ce qui, 因為, 因为, 所以, 導致, 导致, 避免, 因此,
        which is what, means, pour que, afin que, rendant, which caused, which causes, that way,
        this prevents, this ensures, rationale"""
    CONTRAST = """instead, rather than, but, however, even though, even if, even when, although,
        whereas, despite, regardless, unlike, no longer, previously, au lieu, plutôt que, mais,
        而不是, 而非, 但, 即使, 不再"""
    LIMIT = """only, never, always, must, cannot, can't, doesn't, does not, don't, do not, didn't,
        did not, won't, wasn't, weren't, isn't, is not, was not, without, requires, require,
        required, needs, unless, until, jamais, toujours, doit, seulement, sans, 只, 不能, 不會,
        不会, 必須, 必须, 沒有, 没有, 不要, uniquement, aucun, aucune, ne pas, unnecessary,
        redundant, not being, has no, have no, lacks, no way, override, overrides"""
    FAULT = """bug, bugs, fail, fails, failed, failing, failure, crash, crashes, crashed, panic,
        panics, leak, leaks, leaked, leaking, deadlock, race, hang, hangs, broken, broke, breaks,
        wrong, incorrect, incorrectly, corrupt, corrupts, corrupted, corruption, regression, stale,
        flaky, overwrote, overwrites, overwritten, truncates, truncated, lost, loses, missing,
        missed, mismatch, throws, threw, garbage, forever, timed out, erreur, échoue, plante, cassé,
        錯誤, 错误, 失敗, 失败, 崩潰, 崩溃, 繞過, 绕过, 問題, 问题, clobbered, clobbers, inflated,
        double-counted, double-counting, blocking, blocked, dies, died, didn't work, did not load,
        doesn't work, degrades, never called, never written, never run, too early, too late,
        unbounded, exceeded, never ran, was never, were never, incomplete, defeats, bypasses,
        malformed, misleads, time out, times out, timing out, not working, untested, harmful,
        excessive, freeze, freezes, overflow, overflows, off by one, too many, is undefined,
        blank page, 很慢, wasting, twice, is slow, are slow, so slow, too slow"""
    REMEDY = """^fix, ^fixed, ^fixes, the fix, fixed by, fix is, to fix, ^solution, the solution,
        workaround, resolved by, correctif, corrigé, la solution, 修復, 修复, 修正, 解法, 解決,
        解决, guarded against, guards against"""
    CHANGED = "now, no longer, désormais, maintenant, 改為, 改为, 改成, 改用"
    CHOICE = """decided, decision, chose, chosen, opted, went with, deliberately, intentionally,
        intentional, on purpose, by design, trade-off, tradeoff, in favor of, in favour of,
        we'll use, switched to, settled on, décidé, choisi, décision, 決定, 决定, 刻意, 選擇, 选择,
        採用, 采用, we'll go with, going with, sticking with, we agreed, switching to, was dropped,
        we dropped, we now use, we will use, we're keeping, reverted to, reverted back,
        switched back, switched from, migrated from, moved back, on garde, on utilise, ^switched,
        ^migrated"""
    ALTERNATIVE = """rather than, replaces, replaced, replacing, au lieu, plutôt que, 而不是, 而非,
        取代, remplacer, remplace, instead, à la place"""
    TRAP = """silently, gotcha, caveat, beware, careful, watch out, note that, pitfall, misleading,
        ignores, ignored, even though, only works, only applies, only affects, doesn't support,
        does not support, not supported, attention, piège, 注意, 陷阱, mutually exclusive,
        incompatible, fundamentally, by itself, heads-up, by default, but not"""
    RISK = """risk, risky, dangerous, unsafe, vulnerable, vulnerability, data loss, injection,
        not thread-safe, destructive, irreversible, risque, 風險, 风险"""
    DEBT = """tech debt, technical debt, not yet, still use, still uses, known limitation, left as,
        no test, not covered, untested, still failing, dette technique, 技術債, 技术债, no tests,
        not tested, is a gap, dead code, leftover, ^todo, further investigation, still need to,
        remains to be"""
    ABSENCE = """^there is no, ^there are no, ^there's no, ^no"""
    PRESENT = """currently, today, the current, at the moment, actuellement, 目前, 現有, 现有"""
    STRUCTURE = """lives in, live in, is responsible for, consists of, layout, delegates to,
        entry point, is stored in, are stored in, source of truth, 架構, 架构"""
    RULE = """^always, ^never, always use, never use, should always, should never, must always,
        must never, we always, we never, please always, please never, from now on, going forward,
        our convention, as a rule, we prefer, i prefer, ^prefer, we don't use, we do not use,
        don't ever, ^remember to, ^remember that, ^toujours, ne jamais, utilise toujours,
        utilisez toujours, n'utilise jamais, n'utilisez jamais, dorénavant, à l'avenir, 一律, 永遠,
        永远, 以後都, 以后都, 以後請, 以后请, 一定要, 禁止, 統一使用, 统一使用, 始終, 始终, we use,
        ^make sure to always, you always need, ^never ever, the convention is, the convention here,
        in this repo we, in this project we, in this codebase we, ^every new, ^all new"""
    EVERYWHERE = """in the future, in future, in this repo, in this project, in this codebase,
        dans ce projet, dans ce dépôt, in this repository, anywhere, everywhere, every time,
        whenever, each time, any, all, ever, 專案, 项目"""
    PROHIBITION = """^don't, ^dont, ^do not, ^please don't, ^please do not, ^stop using, ^avoid,
        must not, ^n'utilise, ^n'utilisez, ^不要, ^別, ^别"""
    ONE_OFF = """for now, right now, this time, yet, today, never mind, this branch, this pr,
        this one, this task, just, first, until, anything, pour l'instant, 先, 暫時, 暂时, 這次,
        这次"""
    WISH = """should, shouldn't, must, needs to, need to be, has to, have to, i want, we want,
        i don't want, i dont want, we don't, we dont, ^don't, ^dont, ^do not, ^keep, ^maybe we,
        let's keep, let's use, let's go with, ^use, je veux, il faut, doit, 我希望, 我想要, 應該,
        应该, 不要, 必須, 必须, ^no need"""

    # Doubt
    HEDGE = """maybe, perhaps, probably, likely, might, possibly, presumably, seems, seem, i think,
        i suspect, i guess, i believe, not sure, suspicion, suspicious, hypothesis, theory,
        could be, may be, peut-être, probablement, 可能, 也許, 也许, 或許, it looks like,
        ^looks like, suggests, suggesting, may have, candidate, i'd say, my guess, to bet,
        appears to, should now, i wonder, could have been, would have, theoretical, should be using,
        must be coming, we'd need, i bet, should work, clue"""
    CONDITION = """if, in case, on failure, instead of, rather than, would, wouldn't, si, 如果,
        若"""
    PROPOSAL = """i'd, i would, you could, we could, we can, option, alternatively, my take,
        i recommend, i suggest, recommendation, recommended, ^consider, proposal, je propose,
        on pourrait, 建議, 建议, simplest approach, simplest improvement, ^either, 選項, 选项,
        my recommendation, middle ground, ^simplest, cleanest, most work, ^approach, i'd put,
        would change, if we ever, i would change, would be to"""
    EXPERIMENT = """to prove, to rule out, would tell us, will tell us, we'll know,
        so you can test, i'd check, worth checking, ^if it does, ^if it doesn't, ^if that works,
        throwaway, pour confirmer, ^see if, and see if, and see whether"""
    RETRACTION = """i was wrong, i was mistaken, my mistake, i assumed, i misread, i'm not sure,
        rules out, ruled out, wasn't the cause, isn't the cause, not the cause, not the problem,
        wasn't the problem, isn't the problem, not the issue, red herring, scratch that,
        ^correction, earlier diagnosis, was wrong about, je me suis trompé, 我錯了, 我错了"""
    REVISION = """real cause, real root cause, actual cause, actual root cause, real problem,
        actual problem, real issue, actual issue, real culprit, vraie cause, vrai problème,
        真正的原因, 真正原因"""
    COMPLAINT = """still fails, still failing, still broken, still happens, still happening,
        still get, still getting, still see, still seeing, still not, still doesn't, still the same,
        still crashes, same error, same problem, same issue, same reason, happened again,
        didn't work, did not work, didn't help, did not help, didn't fix, did not fix, are you sure,
        that's wrong, that's not it, toujours pas, même erreur, 還是不行, 还是不行, 還是一樣,
        还是一样, don't see it, no change, no difference, doesn't help, ^but that, ^nope,
        ^that can't, ^that doesn't, ^that does not"""
    REVIEW = """review, audit, critique, relis, 審查, 审查"""
    HOW_TO = """^how do, ^how can, ^how to, ^how does, ^where, ^why, ^comment, ^pourquoi, 怎麼,
        怎么, 為什麼, 为什么, 如何"""
    APPROVAL = """^yes, ^yeah, ^yep, ^ok, ^okay, ^sure, ^agreed, ^do it, ^do that, ^do the,
        go ahead, let's do, lets do, sounds good, go with, ^please do, ^oui, vas-y, 好的, 可以"""

    # Talk that is not knowledge
    NARRATION = """let me, let's, i'll, i will, i need to, i should, i'm going, i am going, ^i'm,
        ^i am, ^now i, ^next i, ^first i, ^i have the, ^i have a, ^i have all, ^i have enough,
        ^i can see the, ^i want to, ^now add, ^now update, ^now fix, ^now run, ^now remove,
        ^now for, ^now check, ^now apply, ^now read, ^now create, ^now verify, ^now try, ^checking,
        ^looking at, ^proceeding, ^continuing, ^wait, ^hmm, the user wants, the user also,
        the user is asking, full picture, clear picture, ^i read, ^i ran, ^i also ran, ^i checked,
        ^i looked, ^i reviewed, ^i verified, ^took a look, je vais, laissez-moi, laisse-moi, 讓我,
        让我, 我來, 我来, 我先, 看一下, 接下來, 接下来, ^now we need, we need to confirm, before i,
        i need, i've got, almost there, ^mark them, 確認一下, 确认一下, 已讀過, 已读过, 找到問題,
        找到问题, ^scanning, ^reading, ^searching, ^running, ^updating, ^inspecting,
        ^investigating, ^verifying, ^applying, ^exploring, ^responded, i want, ^use when, ^need to,
        ^quick sanity, 找到為什麼, 找到为什么, ^正在, so i'm, ^next time, ^but wait, ^look at"""
    OFFER = """want me to, would you like, let me know, if you want, if you'd like, if you like,
        shall i, should i, feel free, happy to, ^i can, when you're ready, whenever you, tell me,
        say the word, ^please try, ^try it, ^try again, ^give it, you should see, you should now,
        ^should see, you can verify, sorry, apologize, voulez-vous, veux-tu, n'hésite, 試試, 试试,
        試用, 要不要, you can now, you're all set, ^re-run, ^rerun, ^then run, ^now run,
        ^run it again, next time you, 再說一聲, 再说一声, you can create, don't forget, should we,
        things to check"""
    STATUS = """tests pass, test passes, tests passed, tests passing, tests are passing,
        tests green, tests still pass, tests now pass, all pass, all passing, checks pass,
        lint passes, lint pass, lint clean, lint is clean, build passes, build succeeds,
        build succeeded, builds cleanly, compiles cleanly, ^committed, ^pushed, ^rebase, ^rebased,
        ^merged, commits ahead, uncommitted, working tree is clean, worktree is clean,
        ready to commit, ready to merge, ready for, no findings, no response requested,
        no action needed, ^verified, ^verification, ^ran, ^saved, ^logged, successfully,
        pr created, tests passent, build 成功, 測試通過, 测试通过, all green, applied cleanly,
        pass perfectly, pre-existing changes, untracked, unrelated to our, unrelated to this,
        unrelated to my, not caused by my, no change needed, no changes needed, issues found,
        force-push needed, 編譯完成, 编译完成, ^opened pr, and opened pr, and committed,
        created branch"""
    PROCESS = """pr, the plan, this review, prior review, your call, merge commit, this commit,
        the commit that, this diff, the diff, this branch, current branch, this session,
        the current state, is ready, restarted, first pass, the issue itself, this fix, our changes,
        my changes, my fix, our fix, are already addressed, have been fixed, overall, i suggested,
        in the doc, follow-up commit, already fixed, the question is, open question,
        the real question, 這次, 这次, ^the main change, there are already, 釐清, 厘清,
        added a comment, our version, rebase, the goal, stated goal, the reporter, the reporter's,
        ^restart, my change, my edit, another angle, initial commit, those commits, these commits,
        the error shows, your approach, typo, typos, the core ask"""
    OUTCOME = """^now, will now, can now, should now, should be able, this will resolve,
        this will fix, this should fix, change will"""
    ALL_CLEAR = """is fine, are fine, it's fine, that's fine, looks good, looks correct,
        is coherent, no regression, no functional, no meaningful, not a bug, false alarm, no issues,
        nothing wrong, didn't find, did not find, did not see, low severity, low risk, 沒問題,
        没问题, ^clean, all properly, no critical, not real, your setup, all good, this is harmless,
        not really an issue, actually fine, this is correct, behavior is preserved, remains intact,
        remains unchanged, no additional, already correct"""
    PRAISE = """comprehensive, thorough, well-tested, robust, maintainable, maintainability,
        user-friendly, cleaner, elegant, seamless, seamlessly, improved, enhanced, more features,
        production-ready, correctly handles, clean code, benefits, advantages, pros, is excellent,
        correctly uses"""
    RECALLED = """cxp, contextpool, according to memory, from memory, project memory,
        the memory says, recalled, earlier session, previous session, past session,
        prior session"""

    # Form
    DANGLING = """^this, ^that, ^these, ^those, ^it, ^it's, ^its, ^they, ^they're, ^that's, ^both,
        ^neither, ^either, ^same, ^the same, ^then, ^also, ^and, ^but, ^or, ^otherwise, ^however,
        ^instead, ^which, ^so, ^plus, ^additionally, ^the other, ^the second, ^the first, ^another,
        ^equivalent, ^each of, ^there it, ^cela, ^ça, ^ceci, ^donc, ^這, ^这, ^所以, ^但, ^它,
        ^meanwhile, ^since then, ^such, ^the only remaining, ^the remaining, ^the rest, ^in that,
        ^at that, ^with that, ^with this, ^after that, ^after this, ^other than, ^second, ^third,
        ^finally, ^similarly, ^again, ^example, ^for example, ^the two, ^the three, ^all three,
        ^all four, ^only then, ^one of, ^the logic, ^something, ^tradeoff is, ^the tradeoff,
        ^the downside, ^combined with, ^on top of that"""
    BACKWARD = """as mentioned, as discussed, i mentioned, you mentioned, last time, from before,
        option 1, option 2, option 3, option a, option b, ci-dessus, 如上, we just, i just,
        you saw, you described, so far, right now, the earlier, my earlier, your question,
        your suspicion, the following, the current failure, second time, same problem,
        same pattern, same idea, same issue, still the same, as before, you asked, your failure,
        we already, i suggested, the above, as above, see above, shown above, described above,
        noted above, from above, see below, shown below, described below, previous attempt,
        last attempt"""
    PERSONAL = """you, you're, you've, you'd, you'll, i, my, me, i've, vous, 你, i'm, i'd"""
    CHANGE = """^added, ^add, ^updated, ^update, ^removed, ^remove, ^created, ^create, ^renamed,
        ^rename, ^deleted, ^delete, ^modified, ^changed, ^moved, ^implemented, ^wrote, ^new,
        ^refactored, ^extracted, ^bumped, ^documented, ^import, ^ajout, ^ajouté, ^新增, ^更新,
        ^移除, ^adding, ^removing, ^improved, ^enhanced, ^simplified, ^made, ^applied, ^kept,
        ^left, ^replaced, ^switched, ^restored, ^remplacer, ^ajouter, ^written, ^copied,
        have been updated, has been updated, has been removed, have been added, has been added"""
    TESTING = """test, tests, readme, docs, documentation, comment, comments, imports, 測試, 测试"""


# Sections that list work or checks, and hold no knowledge.
CHORE_HEADINGS = """verification, verify, testing, test plan, tests, test results, test coverage,
    validation, files, files changed, files modified, files to modify, files created, next steps,
    benefits, key benefits, status, commits, checklist, cleanup, sources, references, vérification,
    fichiers, 驗證, 验证, 測試, 测试, what's good, strengths, positives, to test, how to test,
    try it, branch state, tests added, new tests, key improvements, improvements, key features,
    documentation, files touched, files to change, critical files"""

# Exclamations and lead-ins that can be cut from the front of a sentence when punctuation follows.
OPENERS = """perfect, great, excellent, good, done, all done, ok, okay, right, sure, yes, yeah, yep,
    no, nope, ah, aha, oh, well, so, now, got it, found it, i see, understood, exactly, correct,
    interesting, actually, honestly, thanks, thank you, agreed, indeed, fixed, confirmed, btw,
    good catch, good question, good point, good call, good news, great question, fair enough,
    you're right, you are right, you're absolutely right, that makes sense, makes sense,
    there it is, there's the issue, found the issue, found the problem, found the bug, short answer,
    in short, in other words, bottom line, tl;dr, summary, in summary, high, medium, low, critical,
    important, note, parfait, oui, non, voilà, d'accord, merci, 好的, 好, 是的, 對, 对, 不, 完成,
    good idea, good thinking, good to know, good observation, oh no, heads-up, observation, overall,
    that said, to be clear, for context, my take, also relevant, one small note, title, blocking,
    the error is clear, the problem is clear, the issue is clear, the cause is clear"""

CONNECTIVES = """however, but, and, so, meanwhile, additionally, plus, finally, mais, donc"""

# Labels that can be cut from the front of a title.
LABELS = """root cause, the root cause, cause, problem, the problem, issue, the issue, bug, the bug,
    fix, the fix, solution, result, context, reason, why, rationale, decision, my take, before,
    after, plan, goal, key insight, caveat, gotcha, finding, cause racine, problème, 根因, 根本原因,
    原因, 修正方式, 修復, 修复, 結果, 结果, 問題, 问题, summary, what changed, the key change,
    key change, example, short version, the catch, conclusion, answer, update, resolution, proposal,
    recommendation, my recommendation, the explanation, observation, explanation, careful, heads-up,
    warning"""

# Ways to ask that say nothing about what is wanted.
COURTESIES = """can you please, could you please, can you, could you, would you, can we, could we,
    please, i want you to, i need you to, i'd like you to, i would like you to, help me, let's,
    lets, hey, hi, hello, also, now, just, implement the following plan, peux-tu, pouvez-vous, 請,
    请, 幫我, 帮我, claude, codex, note, so, ok, okay"""

# A clause that opens with one of these leans on another, and is no title.
SUBORDINATE = """if, when, whenever, since, because, although, though, while, before, after, once,
    unless, until, as, with, without, for, in, on, at, by, to, from, given, even, which, where, who,
    whose, not, e.g, i.e, including, like, such, meaning, causing, making, leaving, using, instead,
    rather, or, then, per, via, during, despite, over, plus, here, here's, what, si, quand, pour,
    why, how, based, compared"""

# A long clause can be cut before one of these and still read as a whole.
CONJUNCTIONS = """because, so, which, but, when, since, while, instead, rather, if, unless, until,
    before, after, even, where, whenever, without, via, car, mais, parce, quand"""
# The same, with less certainty.
PREPOSITIONS = """and, by, for, using, in, at, on, et, avec, pour, from, with, that"""

# A clause that ends in one of these was the start of a list.
LEADING_ON = """except, now, with, by, to, is, are, was, were, of, for, including, covering,
    containing, following, because, that, and, or, like, as, be, reveals, shows, means, says,
    confirms, causing, documents, uses, contains, includes"""

# Words that show that a run of words is a statement and not a label.
VERBS = """is, are, was, were, has, have, had, does, do, did, can, cannot, can't, will, won't, must,
    should, would, could, may, isn't, aren't, wasn't, weren't, doesn't, don't, didn't, now, never,
    always, only, still, est, sont, était, a été, doit, ran, took, threw, wrote, overwrote, built,
    kept, lost, became, fell, broke, sent, got, went, made, left, hit, set, gave, held, came,
    shouldn't, hasn't, haven't, it's, there's, chose, we'll"""

# Verbs that programmers use, in their plain form.
ACTIONS = """abort accept accumulate add allocate allow append apply assume avoid batch become
    block break build buffer bump cache call cancel capture catch cause change check choose clean
    clear close collect come commit compare compute consume contain convert copy count cover crash
    create decode default define delete depend detect differ disable drop emit enable encode
    enforce ensure enter exceed exclude exist exit expect expire expose extract fail fall fetch
    filter find fire fix flush follow force generate get give go guard handle hang happen hide hit
    hold ignore import include inherit initialize inject keep know lack leak leave let limit live
    load lock log look lose make map mark match mean merge miss move need open override overwrite
    parse pass pick point prefer preserve prevent print produce prompt provide publish pull push
    put raise reach read rebuild receive reference refuse register reject rely remain remove rename
    render replace report require reset resolve restore retry return reuse rewrite round run save
    say scan see select send serve set share show skip sort split start stay stop store stream
    strip support switch take tell throw touch track treat trigger truncate try turn update use
    validate verify wait want work wrap write populate control bypass confuse slow unstage deploy
    install inflate subtract spawn sync own spin cost equal yield click quit restart reopen paste
    isolate rerun investigate dig explain suggest review begin"""

STOP = """a about above after again all already also am an and any are aren't as at back be because
    been before being below between both but by can can't could did didn't do does doesn't doing
    don't done down during each either else even every few first for from further get gets getting
    go goes going good got had has have having he her here here's him his how however i i'd i'll
    i'm i've if in instead into is isn't it it's its itself just let let's like look looks made
    make makes many may me might more most much must my need needs new next no nor not now of off
    ok on once one only or other our out over own per please rather really right same see she
    should since so some something still such sure than that that's the their them then there
    there's these they thing things this those though through to too two under until up us use used
    uses using very via want was wasn't way we well were what what's when where whether which while
    who why will with without won't would yes yet you you're your actually always never au aux avec
    ce ces cette dans de des du elle en est et il ils je la le les leur mais ne nous on ou par pas
    plus pour que qui sa se ses son sont sur un une vous été être"""

# Too common in programming to tell one session from another.
COMMON = """add added adds call called calls case cases change changed changes check checks code
    current currently data default error errors existing fail failed fails file files fix fixed
    fixes function functions issue issues line lines list logic method name path problem read reads
    remove removed result results return returns run running runs set sets step test tests time
    true false type update updated updates user users value values work works working write writes
    src lib internal pkg com https http cause root inside directly single full real correct
    correctly clear clearly simple simply straightforward idea great good nice answer question key
    main point points summary overview detail details useful note important exactly exact specific
    original new old previous following found find finding findings reason actual complete
    completed research catch know sense happen happening happens approach solution implementation
    improvement improvements green alarm fine thing candidate bug bugs location locations example
    three four total several various actually basically overall concern maybe better dev tsx json
    require requires modifying section sections explanation"""

EXTENSIONS = """c cc cfg cjs conf cpp cs css dart ex exs go gradle graphql h hpp html ini ipynb
    java js json jsonc jsx kt lock lua md mdx mjs mod php proto ps1 py rb rs rst scala scss sh sql
    svelte swift tf tmpl toml ts tsx txt vue xml yaml yml zig"""


def phrases(listing: str) -> list[str]:
    """The phrases of a list that is separated by commas."""
    return [" ".join(phrase.split()) for phrase in listing.split(",")]
