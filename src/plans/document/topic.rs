//! Tells from a heading's words what its section is for.
//!
//! A phrase must be the whole heading, so that "Add a summary" is no summary. `*` stands for any
//! words.

use std::collections::HashMap;
use std::sync::LazyLock;

/// What a section is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// It lists the work.
    Work,
    /// It says when the work is good enough.
    Criteria,
    /// It lists what is not to be done now.
    Excluded,
    /// It says how to test. That may be work, or a reminder.
    Testing,
    /// It explains.
    Background,
}

const PHRASES: [(Topic, &str); 5] = [
    (
        Topic::Work,
        "tasks|tasks subtasks|task list|task breakdown|task checklist|steps|plan|plan steps|\
         plan of work|work plan|action plan|action items|todo|todos|to do|to dos|todo list|\
         checklist|milestones|phases|changes|proposed changes|implementation|implementation steps|\
         implementation plan|implementation tasks|implementation checklist|implementation phases|\
         execution plan|next steps|tarefas subtarefas|следующие шаги|aufgaben|schritte|umsetzung|\
         tâches|étapes|tareas|pasos|tarefas|passos|задачи|шаги|план работ|任务|任务清单|任务列表|任務清單|实施计划|\
         实施步骤|实现步骤|开发计划|实现检查清单|タスク|タスク一覧|実装計画|実装手順|작업 목록|구현 계획|개발 단계",
    ),
    (
        Topic::Criteria,
        "acceptance|acceptance criteria*|acceptance checklist|acceptance tests|success criteria*|\
         success metrics|completion criteria|exit criteria*|done criteria|definition of done*|\
         done when|dod|validation and acceptance|validation checklist|verification checklist|\
         testing checklist|test checklist|review checklist|qa checklist|quality gates|\
         akzeptanzkriterien|abnahmekriterien|erfolgskriterien|critères d acceptation|\
         critères de succès|criterios de aceptación|criterios de éxito|critérios de aceitação|\
         critérios de aceite|critérios de sucesso|критерии приемки|критерии приёмки|\
         критерии готовности|критерии успеха|验收|验收标准*|驗收標準*|成功标准*|成功指标|成功指標|完成标准|受け入れ基準|受け入れ条件|\
         完了条件|成功基準|완료 기준|완료 조건|성공 기준|인수 조건|수용 기준",
    ),
    (
        Topic::Excluded,
        "out of scope*|not in scope*|non goals|future|future work|future enhancements|\
         future improvements|future ideas|future considerations|future features|future phases|\
         future tasks|future extensions|potential enhancements|nice to have|later|someday|deferred|\
         deferred items|post mvp|post completion|do not|don t|don ts|won t do|not doing|\
         what not to do|what we re not doing|open questions|nicht ziele|später|hors périmètre|\
         fuera de alcance|fuera del alcance|mejoras futuras|fora de escopo|fora do escopo|\
         melhorias futuras|вне рамок|не входит|非目标|不做|本计划不做|范围外|不在范围内|未来规划|后续优化|后续迭代计划|后续计划|未来扩展|\
         対象外|スコープ外|今後の課題|범위 외|향후 계획|금지 사항",
    ),
    (
        Topic::Testing,
        "testing|tests|test plan|testing plan|test strategy|testing strategy|manual testing|\
         verification|verification plan|verification steps|manual verification|validation|\
         how to test|verifikation|vérification|verificación|pruebas|verificação|testes|проверка|\
         тестирование|测试|測試|测试计划|测试策略|验证|驗證|テスト|検証|테스트|검증",
    ),
    (
        Topic::Background,
        "overview|project overview|summary|executive summary|introduction|background|context|\
         purpose|motivation|goal|goals|goals and*|objective|objectives|scope|problem|problems|\
         problem statement|root cause*|current state*|current status|requirements|assumptions*|\
         constraints|global constraints|rules|principles|design principles|decisions|key decisions|\
         design decisions|alternatives*|architecture|architecture overview|tech stack|\
         technology stack|project structure|file structure|files|file list|files summary|\
         file summary|files changed|files modified|files affected|files touched|files to*|\
         affected files|key files|critical files|summary of*|risks|risks and*|risk assessment|\
         risk mitigation|rollback|rollback plan|timeline|implementation timeline|estimates|\
         status tracking|implementation order|implementation strategy|execution order|\
         dependencies and execution order|dependency and order|dependencies and order|notes|\
         dev notes|references|reference|appendix*|glossary|conclusion|table of contents|überblick|\
         übersicht|ziel|ziele|kontext|zusammenfassung|risiken|contexte|objectif|objectifs|résumé|\
         risques|resumen|contexto|objetivo|objetivos|alcance|riesgos|notas|visão geral|resumo|\
         escopo|riscos|обзор|цель|цели|контекст|риски|архитектура|概述|项目概述|背景|目标|目標|范围|总结|總結|技术栈|\
         项目结构|参考|参考资料|附录|风险|概要|目的|まとめ|リスク|개요|프로젝트 개요|목표|배경|기술 스택|프로젝트 구조|요약",
    ),
];

const STEMS_OF_WORK: &str = "task|step|phase|stage|sprint|plan|implement|change|work|fix|milestone|\
                             roadmap|breakdown|todo|approach|solution|execut|aufgabe|schritt|\
                             umsetz|tâche|étape|tarea|paso|fase|tarefa|passo|задач|шаг|этап|фаз|\
                             план|реализ|任务|任務|步骤|步驟|阶段|階段|计划|計畫|实施|实现|修改|改动|タスク|手順|計画|実装|変更|작업|단계|\
                             계획|구현|변경";

const CHAPTERS: &str = "overview|summary|background|context|goal|goals|objectives|scope|\
                        requirements|constraints|principles|problem|decisions|architecture|design|\
                        stack|structure|strategy|risks|considerations|criteria|questions|\
                        conclusion|目标|目標|目的|背景|范围|範圍|範囲|概述|概览|概要|现状|思路|原则|约束|需求|要件|架构|架構|结构|構成|设计|\
                        設計|选型|策略|方針|风险|風險|标准|结论|总结|개요|목표|목적|배경|범위|요구사항|원칙|구조|아키텍처|설계|스택|전략|리스크|기준";
const CHECKLISTS: &str = "checklist|criteria|verification|metrics|prerequisites|checkliste|\
                          criterios|critérios|критерии|чеклист|检查清单|验收|チェックリスト|체크리스트";
const VERBS: &str = "add|build|change|create|define|document|extend|fix|implement|improve|move|\
                     refactor|remove|rename|replace|set|show|split|update|use|wire|write|添加|新增|创建|\
                     实现|修改|更新|删除|重构|优化|编写|搭建|定义";

static TOPICS: LazyLock<HashMap<&str, Topic>> = LazyLock::new(|| {
    PHRASES
        .into_iter()
        .flat_map(|(topic, phrases)| phrases.split('|').map(move |phrase| (phrase, topic)))
        .collect()
});

impl Topic {
    /// Finds the topic of a heading's words, which come without their label.
    pub fn of(title: &str) -> Option<Self> {
        let words = plain_words(title);
        let starts = (1..=words.len().min(3)).map(|count| format!("{}*", words[..count].join(" ")));
        // Chinese puts no space after a phrase, and most have four characters.
        let unspaced =
            words.first().map(|first| String::from_iter(first.chars().take(4).chain(['*'])));
        let mut phrases = std::iter::once(words.join(" ")).chain(starts).chain(unspaced);
        let own = phrases.find_map(|phrase| TOPICS.get(phrase.as_str()).copied());
        // As in "Low priority (future work)".
        let remark = title
            .split_once(['(', '（'])
            .and_then(|(_, remark)| TOPICS.get(plain_words(remark).join(" ").as_str()));
        own.or(remark.copied().filter(|topic| *topic == Self::Excluded))
    }

    /// Finds the topic of a heading that has no label, where one word may come first, as in "MVP
    /// success criteria".
    pub fn of_section(title: &str) -> Option<Self> {
        Self::of(title).or_else(|| {
            let words = plain_words(title);
            let phrase =
                words.get(1..).filter(|phrase| phrase.len() > 1 && !starts_with_verb(title))?;
            Self::of(&phrase.join(" "))
                .filter(|topic| matches!(topic, Self::Criteria | Self::Testing))
        })
    }

    /// Returns whether a box under it is no step.
    pub fn holds_no_work(self) -> bool {
        matches!(self, Self::Criteria | Self::Excluded)
    }
}

/// Returns whether a numbered heading is named like a chapter of a design, as "Goals and scope" or
/// "系统架构" is.
pub fn names_a_chapter(title: &str) -> bool {
    let words = plain_words(title);
    let mut halves =
        words.split(|word| ["and", "und", "et", "y", "e", "и", "및"].contains(&word.as_str()));
    let is_chapter = |word: &str| {
        CHAPTERS.split('|').any(|noun| is_at(word, noun, |word, noun| word.ends_with(noun)))
    };
    let ends_in_noun = |half: &[String]| {
        half.last().is_some_and(|last| last.split(['与', '與', '和', '及', 'と']).any(is_chapter))
    };
    let is_known = |half: &[String]| {
        Topic::of(&half.join(" "))
            .is_some_and(|topic| topic == Topic::Background || topic.holds_no_work())
    };
    !starts_with_verb(title)
        && halves.any(|half| is_known(half) || half.len() <= 3 && ends_in_noun(half))
}

/// Returns whether a heading starts or ends with a word for things to confirm, as "Release
/// checklist" does.
pub fn names_a_checklist(title: &str) -> bool {
    let is_list = |word: &String| {
        CHECKLISTS.split('|').any(|noun| is_at(word, noun, |word, noun| word.ends_with(noun)))
    };
    let words = plain_words(title);
    words.first().into_iter().chain(words.last()).any(is_list)
}

/// Returns whether a heading ends in a word for a list of steps, as "Build order" does.
pub fn names_a_list(title: &str) -> bool {
    plain_words(title)
        .last()
        .is_some_and(|last| ["tasks", "steps", "order", "milestones"].contains(&last.as_str()))
}

/// Returns whether a heading starts with one of the commonest verbs of a step.
pub fn starts_with_verb(title: &str) -> bool {
    let is_verb = |first: &String| {
        VERBS.split('|').any(|verb| is_at(first, verb, |word, verb| word.starts_with(verb)))
    };
    plain_words(title).first().is_some_and(is_verb)
}

/// Returns whether a phrase matches at this place. It compares whole words, except in scripts that
/// put no space between them.
fn is_at(word: &str, wanted: &str, is_part: fn(&str, &str) -> bool) -> bool {
    word == wanted || wanted.starts_with(|c: char| c > '\u{3000}') && is_part(word, wanted)
}

/// Returns whether a heading has any word for work in it, as "Suggested build phases" does.
pub fn hints_at_work(title: &str) -> bool {
    let outside_brackets = title.split(['(', ')', '（', '）']).step_by(2);
    let title = outside_brackets.collect::<String>().to_lowercase();
    STEMS_OF_WORK.split('|').any(|stem| title.contains(stem))
}

/// Returns whether a heading ends in a word for work, as "Build phases" does and "Implementation
/// notes" does not.
pub fn names_work(title: &str) -> bool {
    let is_last =
        |last: &str, stem: &str| last.ends_with(stem) || stem.is_ascii() && last.starts_with(stem);
    plain_words(title)
        .last()
        .is_some_and(|last| STEMS_OF_WORK.split('|').any(|stem| is_last(last, stem)))
}

/// Returns the words before any bracket or colon, in lower case.
pub fn plain_words(title: &str) -> Vec<String> {
    let main =
        title.split(['(', '（', ':', '：', '—']).next().unwrap_or_default().replace('&', " and ");
    main.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
