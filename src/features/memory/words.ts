import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    menu: 'What I remember',
    heading: 'What I remember, newest first. Add words to search: /memory birthday',
    found: 'The best matches:',
    none: 'Nothing found. Tell me what to remember, and I will.',
    forget: (number: number): string => `Forget ${number}`,
    forgotten: 'Forgotten.',
    share: (words: string): string => `Share with the whole household:\n\n${words}`,
    shared: '🏠 Shared with the household:',
  },
  vi: {
    menu: 'Những điều tôi nhớ',
    heading: 'Những điều tôi nhớ, mới nhất trước. Thêm từ khoá để tìm: /memory sinh nhật',
    found: 'Kết quả phù hợp nhất:',
    none: 'Không tìm thấy gì. Bạn dặn điều gì, tôi sẽ nhớ điều đó.',
    forget: (number) => `Quên ${number}`,
    forgotten: 'Tôi đã quên điều đó.',
    share: (words) => `Chia sẻ với cả nhà:\n\n${words}`,
    shared: '🏠 Đã chia sẻ với cả nhà:',
  },
});
